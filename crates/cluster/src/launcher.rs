//! Whether a launcher has started this process as a rank. MPI cannot be asked without starting it, which takes a while.

/// Where Open MPI, MVAPICH, launchers that speak PMI, and `srun` put the number of ranks.
const SIZES: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// How many ranks the launcher has started, if there is one. `LOOPCAST_MPI=0` hides it.
pub fn launched_ranks() -> Option<usize> {
    ranks_in(|name| std::env::var(name).ok())
}

fn ranks_in(variable: impl Fn(&str) -> Option<String>) -> Option<usize> {
    let is_hidden = variable("LOOPCAST_MPI").is_some_and(|value| value == "0");
    SIZES.iter().find_map(|name| variable(name)?.parse().ok()).filter(|ranks| *ranks > 0 && !is_hidden)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_launcher_counts() {
        let ranks = |set: &[(&str, &str)]| ranks_in(|name| Some(set.iter().find(|it| it.0 == name)?.1.into()));
        assert_eq!(ranks(&[("SLURM_NTASKS", "8")]), None);
        assert_eq!(ranks(&[("SLURM_STEP_NUM_TASKS", "8")]), Some(8));
        assert_eq!(ranks(&[("SLURM_STEP_NUM_TASKS", "2"), ("OMPI_COMM_WORLD_SIZE", "16")]), Some(16));
        assert_eq!(ranks(&[("PMI_SIZE", "4"), ("LOOPCAST_MPI", "0")]), None);
    }
}
