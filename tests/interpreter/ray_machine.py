"""One more node for a Ray cluster on loopback, until standard input closes: ADDRESS FOLDER GPUS

Made as `ray.cluster_utils` makes them, since `ray start` joins only clusters that listen on the network.
"""

import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

address, folder, gpus = sys.argv[1:]
settings = RayParams(
    gcs_address=address,
    node_ip_address="127.0.0.1",
    temp_dir=folder,
    num_cpus=1,
    num_gpus=int(gpus),
    object_store_memory=2**27,
    min_worker_port=0,
    max_worker_port=0,
    dashboard_agent_listen_port=0,
    include_log_monitor=False,
)
Node(settings, head=False, shutdown_at_exit=True, spawn_reaper=True)
sys.stdin.read()
