"""What is timed. Each case gives one row of a report, and the most telling come first."""


def listed(text: str) -> list[str]:
    return [case.strip() for case in text.split(",")]


def matmuls(text: str) -> list[str]:
    return [f"matmul {case}" for case in listed(text)]


ON_GPU = {
    "core": listed("""ssymv U 8192, ctrmv LNU 8192, sspr U 8192, add FFF 8192, ssymm LU 4096,
        ssymv L 2048, ctrmv LCN 2048, sspr L 2048, add FBB 8192, ssymm RL 1024, ssymm LL 4096 16,
        ssymv U 512, ctrmv UNN 512, sspr U 512, add FFF 1024, ssymm LU 256"""),
    "large": listed("ssymv L 16384, ctrmv UNN 12288, sspr U 16384, add FFF 12288, ssymm LU 8192"),
    "others": listed("""sdot 1e8, saxpy 1e8, sgemv N 8192, sgemv T 8192, sgemv N 1e6 16,
        dsymv U 4096, sspmv U 8192, stpmv LNN 8192, ssbmv U 1e6 16, ssbmv L 4096 100,
        strsv LNN 8192, sger 8192, sgemm NN 4096, sgemm TN 4095, dgemm NN 4096, zgemm NC 2048,
        ssyrk UN 4096, strmm LLNN 4096, strsm LLNN 4096"""),
    # cublasGemmEx has no activations or narrower types, so those repeat a shape that it does have.
    "matmul": matmuls("""bf16 bf16 bf16 NT 4096, bf16 bf16 bf16 NT 1x8192x8192, fp32 NT 4096,
        bf16 bf16 bf16 NT 4096 gelu, e4m3 e4m3 bf16 NT 4096, mxfp4 mxfp4 bf16 NT 4096,
        bf16 e4m3 bf16 NT 1x8192x8192 packed, bf16 mxfp4 bf16 NT 1x8192x8192 packed,
        bf16 bf16 bf16 NT 8192, fp16 NN 4096, bf16 NT 4095, bf16 NT 1024, bf16 NT 256,
        bf16 NT 16x8192x8192, bf16 NT 128x8192x8192, bf16 TN 256x256x65536"""),
    "batches": listed("""sgemm_batch 8 count=100000, sgetrf_batch 8 count=100000,
        sgemm_batch 32 count=10000, sgetrf_batch 32 count=10000, dgemm_batch NT 16 count=30000,
        dgetrf_batch 16 count=30000, sgemm_batch 4 count=1000, sgemm_batch 128 count=500,
        sgetrf_batch 128 count=500"""),
}
ON_CPU = listed("""dgemm NN 2048, ssymv U 4096, ssymm LU 1024, ctrmv LNU 3000, sspr U 4096,
    ddot 1e7, dgemv N 2048, dgemm NN 256, ssymv L 512, dtrsm LLNN 2048, add FFF 4096""")

REHEARSED_ON_GPU = {
    "core": listed("ssymm 40, ssymv 300, ctrmv 200, sspr 200, add FBB 64"),
    "matmul": matmuls("bf16 bf16 bf16 NT 64, bf16 mxfp4 bf16 NT 1x512x512 packed gelu"),
    "batches": listed("dgemm_batch NT 8 count=100, sgetrf_batch 8 count=100"),
}
REHEARSED_ON_CPU = listed("dgemm NN 64, ssymv U 64")
