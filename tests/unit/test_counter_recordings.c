/*
 * Evaluates counter data images from an H100 with the real CUPTI, which needs no driver for this,
 * and expects the values that the GPU's host got. `counter_contract range|pm DIR` records them.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>

#define PARAMS(type, name, ...) type name = {.structSize = type##_STRUCT_SIZE, __VA_ARGS__}
#define assert_cupti(call) assert_int_equal(call, CUPTI_SUCCESS)

struct recording {
    CUpti_Profiler_Host_Object *host;
    size_t size;
    _Alignas(8) uint8_t image[1 << 20];
};

static struct recording recording;

static FILE *open_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_msg("cannot open %s", path);
    return file;
}

static void load(const char *path, CUpti_ProfilerType type)
{
    FILE *file = open_file(path);
    recording.size = fread(recording.image, 1, sizeof recording.image, file);
    fclose(file);
    assert_in_range(recording.size, 1, sizeof recording.image - 1);

    PARAMS(CUpti_Profiler_Host_Initialize_Params, init, .profilerType = type, .pChipName = "GH100");
    assert_cupti(cuptiProfilerHostInitialize(&init));
    recording.host = init.pHostObject;
}

static int unload(void **state)
{
    (void)state;
    PARAMS(CUpti_Profiler_Host_Deinitialize_Params, params, .pHostObject = recording.host);
    recording.host = NULL;
    return params.pHostObject && cuptiProfilerHostDeinitialize(&params) != CUPTI_SUCCESS;
}

static double evaluate(size_t index, const char *metric)
{
    double value = 0;
    PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, params, .pHostObject = recording.host,
           .pCounterDataImage = recording.image, .counterDataImageSize = recording.size,
           .rangeIndex = index, .ppMetricNames = &metric, .numMetrics = 1, .pMetricValues = &value);
    assert_cupti(cuptiProfilerHostEvaluateToGpuValues(&params));
    return value;
}

/* A ratio over an idle range is NaN on both machines. */
static int agree(double a, double b)
{
    return a == b || (isnan(a) && isnan(b)) || fabs(a / b - 1) < 1e-12;
}

/* Rows are (name, metric, value), grouped by range or sample in the image's order. */
static void assert_table(const char *path, size_t count, void (*assert_name)(size_t, const char *))
{
    FILE *table = open_file(path);
    char name[64], previous[64] = "", metric[128];
    double expected, bytes_read = 0;
    size_t seen = 0;
    while (fscanf(table, " %63[^\t] %127s %lf", name, metric, &expected) == 3) {
        if (strcmp(name, previous) != 0) {
            assert_true(seen < count);
            assert_name(seen++, name);
            strcpy(previous, name);
        }
        double value = evaluate(seen - 1, metric);
        if (!agree(value, expected))
            fail_msg("%s, %s: got %.17g, recorded %.17g", name, metric, value, expected);
        if (strcmp(metric, "dram__bytes_read.sum") == 0 && value > 0)
            bytes_read += value;
    }
    assert_true(feof(table));
    fclose(table);
    assert_int_equal(seen, count);
    assert_true(bytes_read > 0); /* A recording of nothing would agree with itself. */
}

static void assert_range_name(size_t index, const char *name)
{
    PARAMS(CUpti_RangeProfiler_CounterData_GetRangeInfo_Params, info,
           .pCounterDataImage = recording.image, .counterDataImageSize = recording.size,
           .rangeIndex = index, .rangeDelimiter = "/");
    assert_cupti(cuptiRangeProfilerCounterDataGetRangeInfo(&info));
    assert_string_equal(info.rangeName, name);
}

static void assert_sample_name(size_t index, const char *name)
{
    assert_int_equal(strtoul(name, NULL, 10), index);
}

static void ranges_evaluate_as_recorded(void **state)
{
    (void)state;
    load(RECORDINGS_DIR "/range.image", CUPTI_PROFILER_TYPE_RANGE_PROFILER);
    PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info,
           .pCounterDataImage = recording.image, .counterDataImageSize = recording.size);
    assert_cupti(cuptiRangeProfilerGetCounterDataInfo(&info));
    assert_table(RECORDINGS_DIR "/range.tsv", info.numTotalRanges, assert_range_name);
}

/* Timestamps go unchecked: reading them takes a sampler object, and so a GPU. */
static void samples_evaluate_as_recorded(void **state)
{
    (void)state;
    load(RECORDINGS_DIR "/pm.image", CUPTI_PROFILER_TYPE_PM_SAMPLING);
    PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, info, .pCounterDataImage = recording.image,
           .counterDataImageSize = recording.size);
    assert_cupti(cuptiPmSamplingGetCounterDataInfo(&info));
    assert_table(RECORDINGS_DIR "/pm.tsv", info.numPopulatedSamples, assert_sample_name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(ranges_evaluate_as_recorded, unload),
        cmocka_unit_test_teardown(samples_evaluate_as_recorded, unload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
