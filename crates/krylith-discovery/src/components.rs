//! Everything that krylith loads at run time.

use krylith_core::ErrorKind::{self, MissingCompiler, MissingDriver, MissingLibrary};

use crate::places::{CUDA, DPCPP, ONEAPI, ROCM, SYSTEM};
use crate::{Component, Version};

macro_rules! components {
    ($($constant:ident { $($field:ident: $value:expr,)* })*) => {
        $(
            #[expect(missing_docs, reason = "its fields say what it is")]
            pub const $constant: &Component = &Component { $($field: $value,)* };
        )*

        /// Every component.
        pub const ALL: &[&Component] = &[$($constant),*];
    };
}

/// The file names on Linux, or on Windows.
macro_rules! files {
    ($($unix:literal),* $(; $($windows:literal),*)?) => {
        if cfg!(windows) { &[$($($windows),*)?] } else { &[$($unix),*] }
    };
}

/// A component that only a policy of `require` makes necessary.
const OPTIONAL: ErrorKind = MissingLibrary;

components! {
    NVIDIA_DRIVER {
        title: "the NVIDIA driver",
        space: "cuda",
        files: files!["libcuda.so.1"; "nvcuda.dll"],
        outdated: &[],
        minimum: Version(12, 0),
        places: &SYSTEM,
        absence: MissingDriver,
        remedy: "install or update it, or in a container make the GPU available",
    }
    NVRTC {
        title: "NVRTC",
        space: "cuda",
        files: files!["libnvrtc.so.13", "libnvrtc.so.12"; "nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
        outdated: &[("libnvrtc.so.11.2", Version(11, 2))],
        minimum: Version(12, 0),
        places: &CUDA,
        absence: MissingCompiler,
        remedy: "install the CUDA toolkit of the driver's major version, or pip's nvidia-cuda-nvrtc (13) or nvidia-cuda-nvrtc-cu12",
    }
    CUBLAS {
        title: "cuBLAS",
        space: "cuda",
        files: files!["libcublas.so.13", "libcublas.so.12"; "cublas64_13.dll", "cublas64_12.dll"],
        outdated: &[("libcublas.so.11", Version(11, 0))],
        minimum: Version(12, 0),
        places: &CUDA,
        absence: OPTIONAL,
        remedy: "install the CUDA toolkit of the driver's major version, or pip's nvidia-cublas (13) or nvidia-cublas-cu12",
    }
    CUSPARSE {
        title: "cuSPARSE",
        space: "cuda",
        files: files!["libcusparse.so.12"; "cusparse64_12.dll"],
        outdated: &[("libcusparse.so.11", Version(11, 0))],
        minimum: Version(12, 0),
        places: &CUDA,
        absence: OPTIONAL,
        remedy: "install the CUDA toolkit of the driver's major version, or pip's nvidia-cusparse (13) or nvidia-cusparse-cu12",
    }
    CUSOLVER {
        title: "cuSOLVER",
        space: "cuda",
        files: files!["libcusolver.so.12", "libcusolver.so.11"; "cusolver64_12.dll", "cusolver64_11.dll"],
        outdated: &[("libcusolver.so.10", Version(10, 0))],
        minimum: Version(11, 4),
        places: &CUDA,
        absence: OPTIONAL,
        remedy: "install the CUDA toolkit of the driver's major version, or pip's nvidia-cusolver (13) or nvidia-cusolver-cu12",
    }
    CUDSS {
        title: "cuDSS",
        space: "cuda",
        files: files!["libcudss.so.1"; "cudss64_1.dll"],
        outdated: &[("libcudss.so.0", Version(0, 0))],
        minimum: Version(1, 0),
        places: &CUDA,
        absence: OPTIONAL,
        remedy: "install pip's nvidia-cudss-cu13 or nvidia-cudss-cu12, if you want its sparse factorisations",
    }
    NVTX {
        title: "NVTX",
        space: "cuda",
        files: files!["libnvtx3interop.so.1", "libnvToolsExt.so.1"; "nvToolsExt64_1.dll"],
        outdated: &[],
        minimum: Version(1, 0),
        places: &CUDA,
        absence: OPTIONAL,
        remedy: "install the CUDA toolkit or pip's nvidia-nvtx, if you want KRYLITH_RANGES",
    }
    // ROCm 10 has the file names of ROCm 7.
    HIP_RUNTIME {
        title: "the HIP runtime",
        space: "hip",
        files: files!["libamdhip64.so.7", "libamdhip64.so.6"],
        outdated: &[("libamdhip64.so.5", Version(5, 0))],
        minimum: Version(6, 0),
        places: &ROCM,
        absence: MissingDriver,
        remedy: "install ROCm 6 or later",
    }
    HIPRTC {
        title: "hipRTC",
        space: "hip",
        files: files!["libhiprtc.so.7", "libhiprtc.so.6"],
        outdated: &[("libhiprtc.so.5", Version(5, 0))],
        minimum: Version(6, 0),
        places: &ROCM,
        absence: MissingCompiler,
        remedy: "install ROCm 6 or later, of the runtime's version",
    }
    COMGR {
        title: "the code object manager",
        space: "hip",
        files: files!["libamd_comgr.so.3", "libamd_comgr.so.2"],
        outdated: &[],
        minimum: Version(2, 0),
        places: &ROCM,
        absence: MissingCompiler,
        remedy: "install ROCm's comgr, which hipRTC needs",
    }
    // That of ROCm 6.0 fetches a reduction's result without waiting for a stream like ours.
    ROCBLAS {
        title: "rocBLAS",
        space: "hip",
        files: files!["librocblas.so.5", "librocblas.so.4"],
        outdated: &[("librocblas.so.3", Version(3, 0)), ("librocblas.so.0", Version(0, 0))],
        minimum: Version(4, 1),
        places: &ROCM,
        absence: OPTIONAL,
        remedy: "install ROCm 6.1 or later, with its rocblas",
    }
    // Its version is that of the file, since the library only tells its own to a caller with a GPU.
    // Before ROCm 6 `rocsparse_spmv` took other arguments under the same name.
    ROCSPARSE {
        title: "rocSPARSE",
        space: "hip",
        files: files!["librocsparse.so.1"],
        outdated: &[("librocsparse.so.0", Version(0, 1))],
        minimum: Version(1, 0),
        places: &ROCM,
        absence: OPTIONAL,
        remedy: "install the rocsparse of ROCm 6 or later",
    }
    // Its file has had one name since ROCm 4, so only the runtime that it is linked to tells its
    // age.
    ROCSOLVER {
        title: "rocSOLVER",
        space: "hip",
        files: files!["librocsolver.so.0"],
        outdated: &[],
        minimum: Version(0, 0),
        places: &ROCM,
        absence: OPTIONAL,
        remedy: "install the rocsolver of the runtime's ROCm",
    }
    ROCTX {
        title: "ROCTX",
        space: "hip",
        files: files!["librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0", "libroctx64.so.4"],
        outdated: &[],
        minimum: Version(0, 0),
        places: &ROCM,
        absence: OPTIONAL,
        remedy: "install ROCm's rocprofiler-sdk-roctx or roctracer, if you want KRYLITH_RANGES",
    }
    // Its version is that of the file: 8 came with oneAPI 2025, and 9 with 2026.
    SYCL_RUNTIME {
        title: "the SYCL runtime",
        space: "sycl",
        files: files!["libsycl.so.9", "libsycl.so.8"],
        outdated: &[("libsycl.so.7", Version(7, 0))],
        minimum: Version(8, 0),
        places: &DPCPP,
        absence: MissingDriver,
        remedy: "on Linux, install the DPC++ compiler of oneAPI 2025.3 or later, or pip's intel-sycl-rt",
    }
    // Before 2024.2 its sparse solves went wrong on operands with different strides.
    ONEMKL {
        title: "oneMKL",
        space: "mkl",
        files: files!["libmkl_rt.so.3", "libmkl_rt.so.2"; "mkl_rt.3.dll", "mkl_rt.2.dll"],
        outdated: &[("libmkl_rt.so.1", Version(2021, 0))],
        minimum: Version(2024, 2),
        places: &ONEAPI,
        absence: OPTIONAL,
        remedy: "install oneMKL, or pip's or conda's mkl",
    }
    // Its files are taken from beside the one above. Before 2025.3 a sparse matrix was described in
    // another way.
    ONEMKL_FOR_SYCL {
        title: "oneMKL for SYCL",
        space: "sycl",
        files: files!["libmkl_sycl_blas.so.6", "libmkl_sycl_blas.so.5"],
        outdated: &[],
        minimum: Version(2025, 3),
        places: &ONEAPI,
        absence: OPTIONAL,
        remedy: "install the oneMKL of the SYCL runtime's release, or pip's onemkl-sycl-blas, onemkl-sycl-lapack, onemkl-sycl-sparse, onemkl-sycl-include and mkl-include",
    }
}
