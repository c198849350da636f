#!/bin/bash
#SBATCH --job-name=warpcall
#SBATCH --array=1-16
#SBATCH --cpus-per-task=1
#SBATCH --output=warpcall-%A-%a.log

# Runs one shard of `warpcall conformance ARGUMENTS` in each task, and writes sweep/K.json:
#
#   sbatch --wait --array=1-64 sweep.sbatch ring/read --seeds 100000
#   warpcall merge sweep/*.json --html sweep.html
#
# To run some shards again, say how many there are:
#
#   SHARDS=64 sbatch --wait --array=3,17 sweep.sbatch ring/read --seeds 100000

set -euo pipefail
shard=$SLURM_ARRAY_TASK_ID
mkdir -p sweep
# If this task is killed, an earlier sweep's report must not stand in for its own.
rm -f "sweep/$shard.json"
exec "${WARPCALL:-warpcall}" conformance --shard "$shard/${SHARDS:-$SLURM_ARRAY_TASK_MAX}" \
  --jobs "${SLURM_CPUS_PER_TASK:-1}" --json "sweep/$shard.json" --replays sweep/replays "$@"
