"""What reports make of the names of kernels and regions."""

import string
import unittest

from workloads import US, CommandTest, Workload, names

SYMBOLS = {
    "_Z4gemmPKfPfi": "gemm(float const*, float*, int)",
    "_ZN12_GLOBAL__N_14fillEv": "(anonymous namespace)::fill()",
    "_Z4tileILi128ELj2ELln3ELb1EL4Mode1EEvv": "void tile<128, 2u, -3l, true, (Mode)1>()",
    "_Z3sumIJifEEvDpRKT_": "void sum<int, float>(int const&, float const&)",
    "_Z3sumIJEEviDpT_": "void sum<>(int)",
    "_Z4takeIRiEvOT_": "void take<int&>(int&)",
    "_Z4callPFviEPA2_A3_fM3BoxKFivE": "call(void (*)(int), float (*) [2][3], int (Box::*)() const)",
    "_ZNSt6vectorIiSaIiEED2Ev": "std::vector<int, std::allocator<int> >::~vector()",
    "_Z4eachIZ4mainEUliE0_EvT_": "void each<main::{lambda(int)#2}>(main::{lambda(int)#2})",
    "_ZZ4mainENKUlT_E_clIiEEDaS_": "auto main::{lambda(auto:1)#1}::operator()<int>(int) const",
    # The substitution stands for the first parameter of whichever template mentions it.
    "_Z4loopIZ4stepIfEvT_E3TagEvS1_": "void loop<step<float>(float)::Tag>(step<float>(float)::Tag)",
    "_Z4normILi8EENSt9enable_ifIXaagtT_Li0Esr3AnyIiE2okEvE4typeEv": (
        "std::enable_if<(((8)>(0)))&&Any<int>::ok, void>::type norm<8>()"
    ),
    "_Z4nameB5cxx11v.cold": "name[abi:cxx11]() [clone .cold]",
}
MALFORMED = ["_Z", "_Z9short", "_Z1fS5_", "_Z1fIT_EvT_", "_Z1f" + "P" * 50000 + "i"]

COMMUNICATION = [
    "_Z40ncclDevKernel_AllReduce_Sum_bf16_RING_LL24ncclDevKernelArgsStorageILm4096EE",
    "_ZN4vllm26cross_device_reduce_1stageI13__nv_bfloat16Li2EEEvPNS_8RankDataE",
    "void sglang::cross_device_reduce_2stage<__half, 8>(sglang::RankData*)",
    "void (anonymous namespace)::all_reduce_one_shot_push_kernel<__half, 4u, true>(int)",
    "_ZN7deep_ep12internode_ll8dispatchILb1ELi7168EEEvPv",
    "_Z36barrier_on_stream_kernel_threadgroupIL13threadgroup_t1EEvii",
    "_Z29nvshmemi_proxy_rma_entrypointPvS_m",
]
COMPUTE = [
    "triton_poi_fused_all_reduce_add_0",
    "_ZN4vllm15rms_norm_kernelIfEEvPT_",
    "_ZN7deep_ep6layout19get_dispatch_layoutILi256EEEvPKl",
    "_Z4packI8ncclCommEvPT_",
    "void pack<deep_ep::Config>(int)",
    "_ZN4halo8exchangeEPf",
]


def substitution(index):
    digits = string.digits + string.ascii_uppercase
    return (
        "S_"
        if index == 0
        else f"S{digits[(index - 1) // 36].strip('0')}{digits[(index - 1) % 36]}_"
    )


def doubling(pair, levels):
    """Each type holds the one before it twice. `pair` is the index of the template's name."""
    return "1PIiiE" + "".join(
        f"{substitution(pair)}I{substitution(pair + level) * 2}E" for level in range(1, levels)
    )


class Names(CommandTest):
    def launches(self, symbols, **variables):
        work = Workload()
        for symbol in symbols:
            work.run(symbol, US)
        return self.trace(work, **variables)

    def demangled(self, symbols):
        return {
            row["symbol"]: row["name"] for row in self.report(self.launches(symbols))["kernels"]
        }

    def communication(self, *arguments):
        return {row["symbol"] for row in self.report(*arguments)["kernels"] if row["communication"]}

    def test_symbols_are_demangled_or_left_as_they_are(self):
        expected = SYMBOLS | {symbol: symbol for symbol in MALFORMED}
        self.assertEqual(self.demangled(expected), expected)

    def test_a_symbol_may_be_long(self):
        sizes = range(1000, 4000)
        symbol = f"_Z4gemmIJ{''.join(f'Li{size}E' for size in sizes)}EEvv"
        self.assertEqual(
            self.demangled([symbol])[symbol], f"void gemm<{', '.join(map(str, sizes))}>()"
        )

    def test_a_symbol_that_stands_for_exabytes_is_cut_short(self):
        printed = "_Z1f" + doubling(0, 60)
        # This one prints little, but its last type is searched for a pack.
        searched = f"_Z1gIiEvDpPFv{doubling(1, 60)}E"
        found = self.demangled([printed, searched])
        self.assertRegex(
            found[printed], r"^f\(P<int, int>, P<P<int, int>, P<int, int> >, .*\.\.\.$"
        )
        self.assertRegex(found[searched], r"^void g<int>\(.*\.\.\.$")
        self.assertLess(max(map(len, found.values())), 65536)

    def test_communication_kernels_are_recognised(self):
        trace = self.launches(COMMUNICATION + COMPUTE)
        self.assertEqual(self.communication(trace), set(COMMUNICATION))
        self.assertEqual(self.report(trace)["totals"]["communication_ns"], len(COMMUNICATION) * US)

    def test_more_can_be_named_in_the_run_or_in_the_report(self):
        halo = {"_ZN4halo8exchangeEPf"}
        plain, told = (
            self.launches(COMPUTE),
            self.launches(COMPUTE, GPUPROF_COMMUNICATION="x_y, Exchange"),
        )
        self.assertEqual(self.communication(told), halo)
        self.assertEqual(self.communication("--communication", "halo::exchange", plain), halo)
        self.command("report", "--communication", "x" * 600, plain, code=2)

    def serve(self, **variables):
        work = Workload()
        for number in range(20):
            with work.region(f"request {number}, id {number * 0x9E3779B1:010x}"):
                for layer in range(20):
                    with work.region(f"layer {layer}"):
                        work.run("gemm", US)
        return self.trace(work, **variables)

    def test_numbered_names_are_pointed_out_with_a_pattern_that_folds_them(self):
        trace = self.serve()
        (family,) = self.report(trace)["numbered_names"]
        self.assertEqual((family["name"], family["names"]), ("request * id *", 20))
        self.assertRegex(
            self.text(trace), r"20 region names look numbered.*\n.*--fold 'request \* id \*'"
        )
        for report in (
            self.report("--fold", family["name"], trace),
            self.report(self.serve(GPUPROF_FOLD=f"other, {family['name']}")),
        ):
            (row,) = report["tree"]
            self.assertEqual(
                (row["name"], row["calls"], row["gpu_ns.total"]), (family["name"], 20, 400 * US)
            )
            self.assertEqual(names(row["children"]), [f"layer {layer}" for layer in range(20)])
            self.assertEqual(report["numbered_names"], [])


if __name__ == "__main__":
    unittest.main()
