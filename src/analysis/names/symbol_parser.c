/* Each function is named for the production of the ABI's grammar that it parses. After an error the
 * input is empty, so every loop ends and the nodes that are still made do not matter. */
#include "analysis/names/symbol_tree.h"

#include <stdlib.h>
#include <string.h>

#define NODES_PER_BYTE 3

typedef const profi_node *tree;

typedef struct {
    const char *at;
    profi_node *nodes;
    tree *earlier; /* the parts that a substitution can refer to */
    size_t node_count, earlier_count, capacity;
    uintptr_t stack;
    tree last_word; /* names a constructor */
    bool failed;
    bool old_scopes; /* "sr" is followed by a type, as GCC once wrote it */
} parser;

/* What a function's name says about its type. */
typedef struct {
    tree arguments, qualifiers;
    bool lacks_result;
} name_facts;

static tree type(parser *in), expression(parser *in), template_argument(parser *in);
static tree name(parser *in, name_facts *facts);
static profi_node *encoding(parser *in, bool with_result);

/* ---- The input, and nodes ---- */

static profi_node *fail(parser *in)
{
    in->at = "";
    in->failed = true;
    return in->nodes;
}

static bool eat(parser *in, const char *code)
{
    bool found = *in->at == *code && !strncmp(in->at, code, strlen(code));
    in->at += found ? strlen(code) : 0;
    return found;
}

static bool next_is(const parser *in, const char *letters)
{
    return *in->at && strchr(letters, *in->at);
}

#define DIGITS "0123456789"

static void expect(parser *in, const char *code)
{
    if (!eat(in, code))
        fail(in);
}

static uint32_t number(parser *in, uint32_t base)
{
    static const char digits[] = DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    uint32_t value = 0;
    for (const char *digit; (digit = memchr(digits, *in->at, base)) && value < 1 << 24; in->at++)
        value = value * base + (uint32_t)(digit - digits);
    return value;
}

/* "_" is 0, "0_" is 1, and so on. */
static uint32_t ordinal(parser *in, uint32_t base)
{
    uint32_t value = *in->at == '_' ? 0 : number(in, base) + 1;
    expect(in, "_");
    return value;
}

static profi_node *make(parser *in, profi_node_kind kind, const char *text, tree a, tree b)
{
    if (in->node_count == in->capacity)
        return fail(in);
    profi_node *node = &in->nodes[in->node_count++];
    *node = (profi_node){kind, 0, text, a, b, NULL};
    return node;
}

static profi_node *form(parser *in, const char *text, tree a, tree b)
{
    return make(in, PROFI_NODE_FORM, text, a, b);
}

static tree numbered(profi_node *node, uint32_t value)
{
    node->number = value;
    return node;
}

static tree word(parser *in, const char *text)
{
    return numbered(make(in, PROFI_NODE_WORD, text, NULL, NULL), (uint32_t)strlen(text));
}

static tree take_word(parser *in, size_t length)
{
    const char *text = in->at;
    in->at += length;
    return numbered(make(in, PROFI_NODE_WORD, text, NULL, NULL), (uint32_t)length);
}

static tree remember(parser *in, tree node)
{
    if (in->earlier_count == in->capacity)
        return fail(in);
    return in->earlier[in->earlier_count++] = node;
}

static tree nested(parser *in, tree (*parse)(parser *))
{
    return profi_symbol_is_too_deep(in->stack) ? fail(in) : parse(in);
}

/* Ends before one of the `ends`, or at the end of the input. */
static tree list_until(parser *in, tree (*parse)(parser *), const char *ends)
{
    tree first = NULL;
    for (tree *link = &first; !strchr(ends, *in->at) && !(next_is(in, "RO") && in->at[1] == 'E');) {
        profi_node *cell = make(in, PROFI_NODE_LIST, NULL, nested(in, parse), NULL);
        *link = cell;
        link = &cell->b;
    }
    return first;
}

static tree list(parser *in, tree (*parse)(parser *))
{
    tree items = list_until(in, parse, "E");
    expect(in, "E");
    return items;
}

/* A row of a table of codes. Most tables have no use for `operands`. */
typedef struct {
    char code[4];
    const char *text, *operands;
} spelling;
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define LOOK_UP(in, table) look_up(in, table, PROFI_COUNT(table))

static const spelling *look_up(parser *in, const spelling *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (eat(in, table[i].code))
            return &table[i];
    return NULL;
}

/* clang-format off */
static const spelling operators[] = {
    {"pl", "+", "ee"}, {"mi", "-", "ee"}, {"ml", "*", "ee"}, {"dv", "/", "ee"}, {"rm", "%", "ee"},
    {"an", "&", "ee"}, {"or", "|", "ee"}, {"eo", "^", "ee"}, {"ls", "<<", "ee"}, {"rs", ">>", "ee"},
    {"pL", "+=", "ee"}, {"mI", "-=", "ee"}, {"mL", "*=", "ee"}, {"dV", "/=", "ee"}, {"rM", "%=", "ee"},
    {"aN", "&=", "ee"}, {"oR", "|=", "ee"}, {"eO", "^=", "ee"}, {"lS", "<<=", "ee"}, {"rS", ">>=", "ee"},
    {"eq", "==", "ee"}, {"ne", "!=", "ee"}, {"lt", "<", "ee"}, {"gt", ">", "ee"}, {"le", "<=", "ee"},
    {"ge", ">=", "ee"}, {"ss", "<=>", "ee"}, {"aa", "&&", "ee"}, {"oo", "||", "ee"}, {"aS", "=", "ee"},
    {"cm", ",", "ee"}, {"pm", "->*", "ee"}, {"pt", "->", "ee"}, {"dt", ".", "ee"}, {"ds", ".*", "ee"},
    {"ps", "+", "e"}, {"ng", "-", "e"}, {"ad", "&", "e"}, {"de", "*", "e"}, {"co", "~", "e"},
    {"nt", "!", "e"}, {"pp", "++", "e"}, {"mm", "--", "e"}, {"cl", "()", ""}, {"ix", "[]", ""},
    {"nw", " new", ""}, {"na", " new[]", ""}, {"dl", " delete", ""}, {"da", " delete[]", ""},
};

/* An operand is an expression, a type, or a list of expressions. */
static const spelling expression_forms[] = {
    {"gt", "($A>$B)", "ee"}, {"qu", "$A?$B : $C", "eee"}, {"ix", "$A[$b]", "ee"}, {"cl", "$A($b)", "el"},
    {"st", "sizeof ($a)", "t"}, {"sz", "sizeof $A", "e"}, {"at", "alignof ($a)", "t"},
    {"az", "alignof $A", "e"}, {"nx", "noexcept($a)", "e"}, {"tl", "$a{$b}", "tl"}, {"il", "{$a}", "l"},
    {"sc", "static_cast<$a>($b)", "te"}, {"dc", "dynamic_cast<$a>($b)", "te"},
    {"cc", "const_cast<$a>($b)", "te"}, {"rc", "reinterpret_cast<$a>($b)", "te"}, {"gs", "::$a", "e"},
    {"pp_", "++$A", "e"}, {"pp", "$A++", "e"}, {"mm_", "--$A", "e"}, {"mm", "$A--", "e"},
    {"di", ".$a=$B", "ee"}, {"fpT", "this", ""},
};

static const spelling built_in_types[] = {
    {"v", "void"}, {"b", "bool"}, {"c", "char"}, {"a", "signed char"}, {"h", "unsigned char"},
    {"s", "short"}, {"t", "unsigned short"}, {"i", "int"}, {"j", "unsigned int"}, {"l", "long"},
    {"m", "unsigned long"}, {"x", "long long"}, {"y", "unsigned long long"}, {"n", "__int128"},
    {"o", "unsigned __int128"}, {"f", "float"}, {"d", "double"}, {"e", "long double"},
    {"g", "__float128"}, {"w", "wchar_t"}, {"z", "..."}, {"Dh", "half"}, {"Du", "char8_t"},
    {"Ds", "char16_t"}, {"Di", "char32_t"}, {"Da", "auto"}, {"Dc", "decltype(auto)"},
    {"Dn", "decltype(nullptr)"},
};

static const spelling literal_forms[] = {
    {"b0", "false"}, {"b1", "true"}, {"i", "$a"}, {"j", "$au"}, {"l", "$al"}, {"m", "$aul"},
    {"x", "$all"}, {"y", "$aull"}, {"f", "(float)[$a]"}, {"d", "(double)[$a]"},
};

/* `operands` is the name of the constructors. */
static const spelling standard_names[] = {
    {"Sa", "std::allocator", "allocator"}, {"Sb", "std::basic_string", "basic_string"},
    {"Ss", "std::string", "basic_string"}, {"Si", "std::istream", "basic_istream"},
    {"So", "std::ostream", "basic_ostream"}, {"Sd", "std::iostream", "basic_iostream"},
};

static const spelling qualifiers[] = {
    {"r", " restrict"}, {"V", " volatile"}, {"K", " const"}, {"Do", " noexcept"}};
static const spelling pointers[] = {{"P", "*"}, {"R", "&"}, {"O", "&&"}};
/* clang-format on */

/* ---- Names ---- */

static tree source_name(parser *in)
{
    size_t length = number(in, 10);
    if (!length || strnlen(in->at, length) < length)
        return fail(in);
    tree node = take_word(in, length);
    bool is_anonymous = !strncmp(node->text, "_GLOBAL__N", strlen("_GLOBAL__N"));
    return in->last_word = is_anonymous ? word(in, "(anonymous namespace)") : node;
}

static tree parameters(parser *in)
{
    if (*in->at == 'v' && strchr("ERO.", in->at[1]))
        in->at++;
    return list_until(in, type, "E.");
}

static tree operator_name(parser *in, name_facts *facts)
{
    if (eat(in, "cv")) {
        facts->lacks_result = true;
        return form(in, "operator $a", nested(in, type), NULL);
    }
    if (eat(in, "li"))
        return form(in, "operator\"\" $a", source_name(in), NULL);
    const spelling *found = LOOK_UP(in, operators);
    return found ? form(in, "operator$a", word(in, found->text), NULL) : fail(in);
}

static tree lambda(parser *in)
{
    profi_node *node = make(in, PROFI_NODE_LAMBDA, "{lambda($a)#$n}", parameters(in), NULL);
    expect(in, "E");
    return numbered(node, ordinal(in, 10) + 1);
}

static tree unqualified_name(parser *in, name_facts *facts)
{
    tree node;
    facts->lacks_result = false;
    eat(in, "L");
    if (next_is(in, DIGITS)) {
        node = source_name(in);
    } else if (eat(in, "Ul")) {
        node = nested(in, lambda);
    } else if (eat(in, "Ut")) {
        node = numbered(form(in, "{unnamed type#$n}", NULL, NULL), ordinal(in, 10) + 1);
    } else if (next_is(in, "CD") && in->at[1] >= '0' && in->at[1] <= '5') {
        facts->lacks_result = true;
        in->at += 2;
        node = form(in, in->at[-2] == 'D' ? "~$a" : "$a", in->last_word, NULL);
    } else {
        node = operator_name(in, facts);
    }
    tree last_word = in->last_word;
    while (eat(in, "B"))
        node = form(in, "$a[abi:$b]", node, source_name(in));
    in->last_word = last_word;
    return node;
}

static tree substitution(parser *in)
{
    if (eat(in, "St"))
        return word(in, "std");
    const spelling *standard = LOOK_UP(in, standard_names);
    if (standard) {
        in->last_word = word(in, standard->operands);
        return word(in, standard->text);
    }
    expect(in, "S");
    uint32_t index = ordinal(in, 36);
    return index < in->earlier_count ? in->earlier[index] : fail(in);
}

/* The node, with the template arguments that follow it, if any do. */
static tree with_arguments(parser *in, tree node)
{
    tree last_word = in->last_word;
    if (eat(in, "I"))
        node = make(in, PROFI_NODE_TEMPLATE, NULL, node, list(in, template_argument));
    in->last_word = last_word;
    return node;
}

static tree template_parameter(parser *in)
{
    expect(in, "T");
    return numbered(make(in, PROFI_NODE_PARAMETER, NULL, NULL, NULL), ordinal(in, 10));
}

/* Names in scopes, up to an "E". Each but the whole can be substituted later, if `remembers`. */
static tree prefix(parser *in, name_facts *facts, bool remembers)
{
    tree node = NULL;
    while (*in->at && !eat(in, "E")) {
        bool is_new = *in->at != 'S' && *in->at != 'M';
        if (*in->at == 'I' && node) {
            node = with_arguments(in, node);
        } else if (*in->at == 'S' && !node) {
            node = substitution(in);
        } else if (*in->at == 'T' && !node) {
            node = template_parameter(in);
        } else if (*in->at == 'D' && !node) {
            node = nested(in, type);
            is_new = false;
        } else if (!eat(in, "M")) { /* which follows the member that a lambda initialises */
            tree inner = unqualified_name(in, facts);
            node = node ? make(in, PROFI_NODE_SCOPE, NULL, node, inner) : inner;
        }
        if (remembers && is_new && *in->at != 'E')
            remember(in, node);
    }
    return node ? node : fail(in);
}

/* They are mangled in the reverse of the order in which they are written. */
static tree function_qualifiers(parser *in)
{
    tree node = NULL;
    for (const spelling *found; (found = LOOK_UP(in, qualifiers));)
        node = form(in, "$a$b", word(in, found->text), node);
    return node;
}

static tree with_reference_qualifier(parser *in, tree others)
{
    return eat(in, "R")   ? form(in, "$a &", others, NULL)
           : eat(in, "O") ? form(in, "$a &&", others, NULL)
                          : others;
}

static tree local_name(parser *in, name_facts *facts)
{
    tree function = encoding(in, false);
    expect(in, "E");
    if (eat(in, "d"))
        function = numbered(form(in, "$a::{default arg#$n}", function, NULL), ordinal(in, 10) + 1);
    tree node = make(in, PROFI_NODE_SCOPE, NULL, function,
                     eat(in, "s") ? word(in, "string literal") : name(in, facts));
    /* A discriminator tells equal names in one function apart, and is not printed. */
    if (eat(in, "__"))
        ordinal(in, 10);
    else if (*in->at == '_' && in->at[1] >= '0' && in->at[1] <= '9')
        in->at += 2;
    return node;
}

static tree name(parser *in, name_facts *facts)
{
    tree node;
    if (eat(in, "Z"))
        return profi_symbol_is_too_deep(in->stack) ? fail(in) : local_name(in, facts);
    if (eat(in, "N")) {
        facts->qualifiers = with_reference_qualifier(in, function_qualifiers(in));
        node = prefix(in, facts, true);
    } else if (*in->at == 'S' && in->at[1] != 't') {
        node = with_arguments(in, substitution(in));
    } else {
        tree standard = eat(in, "St") ? word(in, "std") : NULL;
        node = unqualified_name(in, facts);
        node = standard ? make(in, PROFI_NODE_SCOPE, NULL, standard, node) : node;
        node = *in->at == 'I' ? with_arguments(in, remember(in, node)) : node;
    }
    facts->arguments = node->kind == PROFI_NODE_TEMPLATE ? node->b : NULL;
    return node;
}

static profi_node *encoding(parser *in, bool with_result)
{
    name_facts facts = {0};
    tree named = name(in, &facts);
    if (strchr("E.", *in->at))
        return make(in, PROFI_NODE_NAME_FORM, "$a", named, NULL);
    tree result = facts.arguments && !facts.lacks_result ? nested(in, type) : NULL;
    profi_node *function =
        make(in, PROFI_NODE_FUNCTION, NULL, with_result ? result : NULL, parameters(in));
    function->c = facts.qualifiers;
    profi_node *node = make(in, PROFI_NODE_DECLARATION, NULL, named, function);
    node->c = facts.arguments;
    return node;
}

/* ---- Types ---- */

static tree function_type(parser *in)
{
    tree own_qualifiers = function_qualifiers(in);
    expect(in, "F");
    eat(in, "Y");
    tree result = nested(in, type);
    profi_node *node = make(in, PROFI_NODE_FUNCTION, NULL, result, parameters(in));
    node->c = with_reference_qualifier(in, own_qualifiers);
    expect(in, "E");
    return node;
}

static tree qualified_type(parser *in)
{
    const spelling *found = LOOK_UP(in, qualifiers);
    return found ? make(in, PROFI_NODE_QUALIFIED, found->text, nested(in, qualified_type), NULL)
                 : type(in);
}

/* The length of an array or a vector, if it has one. */
static tree dimension(parser *in)
{
    tree node = next_is(in, DIGITS) ? take_word(in, strspn(in->at, DIGITS))
                : *in->at == '_'    ? NULL
                                    : nested(in, expression);
    expect(in, "_");
    return node;
}

static tree of_next_type(parser *in, profi_node_kind kind, const char *text, tree b)
{
    return make(in, kind, text, nested(in, type), b);
}

/* A type that a substitution can refer to. */
static tree compound_type(parser *in)
{
    const char *unqualified = in->at + strspn(in->at, "rVK");
    if (*unqualified == 'F' || !strncmp(unqualified, "DoF", 3))
        return function_type(in);
    if (unqualified != in->at)
        return qualified_type(in);
    const spelling *pointer = LOOK_UP(in, pointers);
    if (pointer)
        return of_next_type(in, PROFI_NODE_POINTER, pointer->text, NULL);
    if (*in->at == 'T') {
        tree parameter = template_parameter(in);
        return *in->at == 'I' ? with_arguments(in, remember(in, parameter)) : parameter;
    }
    if (eat(in, "A"))
        return of_next_type(in, PROFI_NODE_ARRAY, NULL, dimension(in));
    if (eat(in, "Dv"))
        return of_next_type(in, PROFI_NODE_FORM, "$a __vector($b)", dimension(in));
    if (eat(in, "M"))
        return of_next_type(in, PROFI_NODE_MEMBER_POINTER, "::*", nested(in, type));
    if (eat(in, "Dp"))
        return of_next_type(in, PROFI_NODE_EXPANSION, NULL, NULL);
    if (eat(in, "DT") || eat(in, "Dt"))
        return form(in, "decltype ($a)", list(in, expression), NULL);
    if (eat(in, "C"))
        return of_next_type(in, PROFI_NODE_QUALIFIED, " _Complex", NULL);
    if (eat(in, "u"))
        return with_arguments(in, source_name(in));
    return next_is(in, "NZS" DIGITS) ? name(in, &(name_facts){0}) : fail(in);
}

static tree type(parser *in)
{
    const spelling *built_in = LOOK_UP(in, built_in_types);
    if (built_in)
        return word(in, built_in->text);
    if (eat(in, "DF16b"))
        return word(in, "std::bfloat16_t");
    if (eat(in, "DF"))
        return form(in, "_Float$a", dimension(in), NULL);
    if (*in->at != 'S' || in->at[1] == 't')
        return remember(in, compound_type(in));
    tree node = substitution(in);
    return *in->at == 'I' ? remember(in, with_arguments(in, node)) : node;
}

/* ---- Expressions ---- */

static tree literal(parser *in)
{
    tree node;
    if (eat(in, "_Z") || eat(in, "Z")) {
        node = encoding(in, true);
    } else {
        const spelling *plain = LOOK_UP(in, literal_forms);
        tree of_type = plain ? NULL : nested(in, type);
        const char *sign = eat(in, "n") ? "-$a" : "$a";
        bool has_value = *in->at != 'E';
        tree value = form(in, sign, take_word(in, strcspn(in->at, "E")), NULL);
        node = form(in, plain ? plain->text : has_value ? "($b)$a" : "$b", value, of_type);
    }
    expect(in, "E");
    return node;
}

static tree template_argument(parser *in)
{
    if (eat(in, "L"))
        return literal(in);
    if (eat(in, "J") || eat(in, "I"))
        return make(in, PROFI_NODE_PACK, NULL, list(in, template_argument), NULL);
    if (!eat(in, "X"))
        return type(in);
    tree node = expression(in);
    expect(in, "E");
    return node;
}

static tree unresolved_name(parser *in)
{
    tree outer = NULL;
    name_facts unused;
    if (eat(in, "sr"))
        outer = next_is(in, DIGITS) && !in->old_scopes ? prefix(in, &unused, false) : type(in);
    eat(in, "on");
    tree node = unqualified_name(in, &unused);
    return with_arguments(in, outer ? make(in, PROFI_NODE_SCOPE, NULL, outer, node) : node);
}

static tree operands(parser *in, profi_node *node, const char *kinds)
{
    tree *children[] = {&node->a, &node->b, &node->c};
    for (size_t i = 0; kinds[i]; i++)
        *children[i] = kinds[i] == 'l' ? list(in, expression)
                                       : nested(in, kinds[i] == 't' ? type : expression);
    return node;
}

static tree operation(parser *in)
{
    const spelling *found = LOOK_UP(in, expression_forms);
    if (found) {
        profi_node_kind kind = strchr(found->text, '{') ? PROFI_NODE_NAME_FORM : PROFI_NODE_FORM;
        return operands(in, make(in, kind, found->text, NULL, NULL), found->operands);
    }
    if (!(found = LOOK_UP(in, operators)) || !*found->operands)
        return fail(in);
    profi_node *node = form(in, found->operands[1] ? "$A$c$B" : "$c$A", NULL, NULL);
    node->c = word(in, found->text);
    operands(in, node, found->operands);
    /* The address of a function in a scope is written without the function's type. */
    tree function = !in->failed && node->a->kind == PROFI_NODE_DECLARATION ? node->a : NULL;
    if (function && function->a->kind == PROFI_NODE_SCOPE && !function->b->c)
        node->a = function->a;
    return node;
}

static tree expression(parser *in)
{
    if (eat(in, "L"))
        return literal(in);
    if (*in->at == 'T')
        return template_parameter(in);
    if (next_is(in, DIGITS) || !strncmp(in->at, "sr", 2) || !strncmp(in->at, "on", 2))
        return unresolved_name(in);
    if (eat(in, "sp"))
        return make(in, PROFI_NODE_EXPANSION, NULL, nested(in, expression), NULL);
    if (eat(in, "sZ"))
        return make(in, PROFI_NODE_PACK_SIZE, NULL, nested(in, expression), NULL);
    if (strncmp(in->at, "fpT", 3) != 0 && eat(in, "fp")) {
        in->at += strspn(in->at, "rVK");
        return numbered(make(in, PROFI_NODE_NAME_FORM, "{parm#$n}", NULL, NULL),
                        ordinal(in, 10) + 1);
    }
    if (!eat(in, "cv"))
        return operation(in);
    tree target = nested(in, type);
    return eat(in, "_") ? form(in, "($a)($b)", target, list(in, expression))
                        : form(in, "($a)$B", target, nested(in, expression));
}

/* ---- The whole symbol ---- */

static tree mangled_name(parser *in)
{
    const char *text = "$a";
    if (eat(in, "Th") || eat(in, "Tv")) {
        text = in->at[-1] == 'h' ? "non-virtual thunk to $a" : "virtual thunk to $a";
        in->at += strspn(in->at, "n_" DIGITS);
    }
    tree node = form(in, text, encoding(in, true), NULL);
    /* A compiler adds such a suffix to a copy or a part of a function. */
    if (*in->at == '.')
        node = form(in, "$a [clone $b]", node, take_word(in, strlen(in->at)));
    return *in->at || in->failed ? NULL : node;
}

const profi_node *profi_symbol_parse(const char *symbol, void **memory)
{
    size_t capacity = NODES_PER_BYTE * strlen(symbol);
    profi_node *nodes = *memory = malloc(capacity * (sizeof *nodes + sizeof(tree)));
    tree root = NULL;
    for (int attempt = 0; nodes && !root && attempt < 2; attempt++) {
        /* The first node stands in for those that an error prevents. */
        *nodes = (profi_node){PROFI_NODE_WORD, .text = ""};
        root = mangled_name(&(parser){symbol + strlen("_Z"), nodes, (tree *)(nodes + capacity),
                                      .node_count = 1, .capacity = capacity,
                                      .stack = PROFI_STACK_POSITION, .old_scopes = attempt});
    }
    return root;
}
