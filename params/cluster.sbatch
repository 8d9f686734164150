#!/usr/bin/env bash
# The study as one Slurm job. From the study's folder, with Make's own targets and variables:
#   sbatch params/cluster.sbatch table1 PROFILE=paper-docvqa DATA=/data
# Five minutes before its time is up, the job queues itself again, and then goes on from its last save.
#SBATCH --job-name=docvxqa
#SBATCH --nodes=1
#SBATCH --gpus-per-node=5
#SBATCH --cpus-per-task=25
#SBATCH --mem=128G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@300
#SBATCH --open-mode=append
set -euo pipefail
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}  # `make models` fetches them beforehand
trap 'scontrol requeue "$SLURM_JOB_ID"; exit 0' USR1

make PROCESSES="$SLURM_GPUS_ON_NODE" "$@" &  # in the background, since a shell takes no signal while a command runs
wait $!
