//! The sizes of the workloads, for each kind of device.

pub(super) struct Scale {
    pub(super) vector: usize,
    /// Each family with its size, and whether it is regular.
    pub(super) gallery: [(&'static str, bool); 5],
    /// Matrices with no stencil to find.
    pub(super) unstructured: [&'static str; 4],
    /// A grid, a matrix with long rows, and a power-law graph.
    pub(super) others: [&'static str; 3],
    /// A power-law graph whose square fits the device.
    pub(super) small_graph: &'static str,
    pub(super) jacobi_solves: [&'static str; 2],
    pub(super) default_solves: [&'static str; 6],
    /// The side of a cube for a stencil.
    pub(super) cube: usize,
    /// The counts of problems in batches, and of rows in scatters, are divided by this.
    pub(super) divisor: usize,
}

/// Far beyond any cache.
pub(super) const FULL: Scale = Scale {
    vector: 1 << 26,
    gallery: [
        ("poisson3d:256", true),
        ("stencil27:160", true),
        ("shuffled27:160", true),
        ("block27:80", true),
        ("rmat:22", false),
    ],
    unstructured: ["tets:128", "cloud:3000000", "roads:3700", "circuit:4000000"],
    others: ["poisson3d:200", "stencil27:96", "rmat:21"],
    small_graph: "rmat:13",
    jacobi_solves: ["poisson3d:256", "poisson2d:128"],
    default_solves: [
        "poisson3d:200",
        "cloud:3000000",
        "tets:128",
        "elasticity3d:64",
        "anisotropic2d:2000",
        "convection3d:160",
    ],
    cube: 400,
    divisor: 1,
};

/// For SYCL's CPU device: still beyond the caches, where a case has the time for it.
pub(super) const MODEST: Scale = Scale {
    vector: 1 << 23,
    gallery: [
        ("poisson3d:100", true),
        ("stencil27:64", true),
        ("shuffled27:64", true),
        ("block27:32", true),
        ("rmat:18", false),
    ],
    unstructured: ["tets:32", "cloud:50000", "roads:400", "circuit:60000"],
    others: ["poisson3d:48", "stencil27:24", "rmat:14"],
    small_graph: "rmat:10",
    jacobi_solves: ["poisson3d:48", "poisson2d:128"],
    default_solves: [
        "poisson3d:48",
        "cloud:50000",
        "tets:32",
        "elasticity3d:16",
        "anisotropic2d:200",
        "convection3d:32",
    ],
    cube: 128,
    divisor: 50,
};

/// For the emulator, which runs each case once to check it.
pub(super) const TINY: Scale = Scale {
    vector: 5000,
    gallery: [
        ("poisson3d:9", true),
        ("stencil27:8", true),
        ("shuffled27:8", true),
        ("block27:4", true),
        ("rmat:9", false),
    ],
    unstructured: ["tets:6", "cloud:60", "roads:9", "circuit:80"],
    others: ["poisson3d:4", "stencil27:3", "rmat:6"],
    small_graph: "rmat:6",
    jacobi_solves: ["poisson3d:9", "poisson2d:20"],
    default_solves: [
        "poisson3d:4",
        "cloud:60",
        "tets:6",
        "elasticity3d:2",
        "anisotropic2d:8",
        "convection3d:4",
    ],
    cube: 7,
    divisor: 10_000,
};
