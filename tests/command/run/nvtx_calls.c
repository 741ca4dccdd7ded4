/* Makes each NVTX call that gives a region, and prints the depths that pushes and pops return. */
#include <nvtx3/nvToolsExt.h>

#include <stdio.h>
#include <unistd.h>

#define ATTRIBUTES(type, field, value)                                                             \
    (&(nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = (type),  \
                              .message.field = (value)})
#define ASCII(text) ATTRIBUTES(NVTX_MESSAGE_TYPE_ASCII, ascii, text)
#define WIDE(text) ATTRIBUTES(NVTX_MESSAGE_TYPE_UNICODE, unicode, text)
#define REGISTERED(handle) ATTRIBUTES(NVTX_MESSAGE_TYPE_REGISTERED, registered, handle)

static void show(int depth)
{
    printf("%d\n", depth);
}

static void use_default_domain(void)
{
    show(nvtxRangePushA("push A"));
    show(nvtxRangePushW(L"push W \u00e9\u65e5\U0001f680"));
    show(nvtxRangePushEx(ASCII("push Ex")));
    nvtxMarkA("mark A");
    nvtxMarkW(L"mark W");
    nvtxMarkEx(WIDE(L"mark Ex"));
    for (int i = 0; i < 4; i++) /* one too many */
        show(nvtxRangePop());

    nvtxRangeId_t ids[] = {nvtxRangeStartA("start A"), nvtxRangeStartW(L"start W"),
                           nvtxRangeStartEx(ASCII("start Ex"))};
    for (int i = 0; i < 4; i++)
        nvtxRangeEnd(ids[i % 3]);

    nvtxMarkA(NULL);
    nvtxMarkA("");
    nvtxMarkEx(NULL);
    nvtxMarkEx(REGISTERED(NULL));
}

static void use_domains(void)
{
    nvtxDomainHandle_t disk = nvtxDomainCreateA("disk"), net = nvtxDomainCreateW(L"net");
    char text[] = "read";
    nvtxStringHandle_t registered = nvtxDomainRegisterStringA(disk, text);
    text[0] = 'X';
    nvtxDomainMarkEx(disk, REGISTERED(registered));
    nvtxDomainMarkEx(nvtxDomainCreateA("disk"), ASCII("read"));
    nvtxDomainMarkEx(net, REGISTERED(nvtxDomainRegisterStringW(net, L"read")));
    nvtxDomainRangeEnd(net, nvtxDomainRangeStartEx(net, ASCII("send")));

    /* Each domain has a stack of its own, so these two may overlap. */
    show(nvtxDomainRangePushEx(disk, ASCII("first")));
    show(nvtxDomainRangePushEx(net, ASCII("second")));
    show(nvtxDomainRangePop(disk));
    usleep(200000);
    show(nvtxDomainRangePop(net));
    nvtxMarkA("after");
    nvtxDomainDestroy(disk);
    nvtxDomainDestroy(net);
}

int main(void)
{
    nvtxNameOsThreadA((uint32_t)gettid(), "a call that gives no region");
    use_default_domain();
    use_domains();
    return 0;
}
