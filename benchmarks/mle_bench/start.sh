#!/bin/bash
# MLE-bench runs this as the user nonroot, with the kwargs of config.yaml as arguments.
# Scripts get MLE-bench's own libraries, which are too old for aide itself.
exec /opt/aide/bin/python "$(dirname "$0")/run.py" exec.python=/opt/conda/envs/agent/bin/python "$@"
