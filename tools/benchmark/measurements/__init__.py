"""In each measurement the profilers take turns, round after round."""

from benchmark.measurements import agent, sampling, throughput, waits

ALL = {"cost": sampling.cost, "gaps": sampling.gaps, "start": sampling.start,
       "warm": sampling.warm, "throughput": throughput.measure, "waits": waits.measure,
       "agent": agent.measure}
