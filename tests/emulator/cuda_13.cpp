// CUDA 13's compiler and libraries as a Volta GPU finds them: they load and tell their versions, and can do nothing for it.
// It is linked to the emulator, which supplies every other function and stands for CUDA 12 beside it.

constexpr int ARCH_MISMATCH = 4, CUBLAS_ARCH_MISMATCH = 8, INVALID_OPTION = 5;

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* list) { return *list = 75, 0; }
int nvrtcCompileProgram(void*, int, const char**) { return INVALID_OPTION; }

int cublasGetProperty(int which, int* value) { return *value = which == 0 ? 13 : 0, 0; }
int cusparseGetProperty(int which, int* value) { return *value = which == 0 ? 12 : 6, 0; }
int cusolverGetProperty(int which, int* value) { return *value = which == 0 ? 12 : 0, 0; }

int cublasCreate_v2(void**) { return CUBLAS_ARCH_MISMATCH; }
int cusparseCreate(void**) { return ARCH_MISMATCH; }
int cusolverDnCreate(void**) { return ARCH_MISMATCH; }
}
