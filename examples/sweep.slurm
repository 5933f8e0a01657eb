#!/bin/bash
# sbatch examples/sweep.slurm DATA
# If the time runs out, submit it again: finished runs and checkpoints are kept in results/runs.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00

srun --mpi=pmix --cpus-per-task=8 build/release/bin/tractate reproduce tensor-factorizations \
  --scale paper --device cuda --data "$1" -o results
