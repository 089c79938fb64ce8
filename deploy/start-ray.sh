#!/usr/bin/env bash
# Starts one node of a Ray cluster for comity, and stays in the foreground.
#
#   start-ray.sh head [RAY START OPTION...]
#   start-ray.sh worker HEAD:PORT [RAY START OPTION...]
#   start-ray.sh kuberay          runs the command that the KubeRay operator has prepared
#
# Every node needs the same token, in RAY_AUTH_TOKEN or in the file RAY_AUTH_TOKEN_PATH.
set -euo pipefail

refuse() {
  echo "start-ray.sh: $1" >&2
  exit 2
}

if [[ -z ${RAY_AUTH_TOKEN:-} && ! -s ${RAY_AUTH_TOKEN_PATH:-} ]]; then
  refuse "no token: set RAY_AUTH_TOKEN, or RAY_AUTH_TOKEN_PATH to a file that holds one"
fi
export RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0
# The head reports even that statistics are off.
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# Without this file in its home, Ray asks cloud metadata addresses where it is running.
# The home is a temporary one, since the file would change how the user's other clusters behave.
export PYTHONUSERBASE=${PYTHONUSERBASE:-${HOME:-}/.local}
HOME=$(mktemp -d)
export HOME
echo '{}' >"$HOME/ray_bootstrap_config.yaml"

# comity sizes a run by its nodes' CPUs. Ray sees a container's limit, but not Slurm's.
cpus=()
[[ -z ${SLURM_CPUS_ON_NODE:-} ]] || cpus=(--num-cpus="$SLURM_CPUS_ON_NODE")

case ${1:-} in
  head)
    exec ray start --block --head --port=6379 --dashboard-host=127.0.0.1 "${cpus[@]}" "${@:2}"
    ;;
  worker)
    [[ $# -ge 2 ]] || refuse "a worker needs the head's HOST:PORT"
    exec ray start --block --address="$2" "${cpus[@]}" "${@:3}"
    ;;
  kuberay)
    exec bash -c "${KUBERAY_GEN_RAY_START_CMD:?the KubeRay operator sets this}"
    ;;
  *)
    refuse "usage: start-ray.sh head | worker HEAD:PORT | kuberay"
    ;;
esac
