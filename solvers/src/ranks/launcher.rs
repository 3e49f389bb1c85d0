//! What `mpirun` or `srun` tells a process before MPI has started, or where there is none.

/// The variables that hold the count and the rank: Open MPI's, those of MPICH and its kin, and Slurm's.
const VARIABLES: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"],
    ["PMI_SIZE", "PMI_RANK"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"],
];

/// The processes that were started together with this one.
pub(crate) struct Launch {
    pub count: usize,
    pub rank: usize,
}

impl Launch {
    pub fn of_process() -> Self {
        let number = |name: &str| std::env::var(name).ok()?.parse().ok();
        let told = VARIABLES.iter().find_map(|[count, rank]| Some(Self { count: number(count)?, rank: number(rank)? }));
        told.unwrap_or(Self { count: 1, rank: 0 })
    }
}
