"""In each measurement the profilers take turns, round after round."""

from benchmark.measurements import (agent, calls, crowd, heap, interrupts, sampling, throughput,
                                    tracking, waits)

ALL = {"cost": sampling.cost, "gaps": sampling.gaps, "interrupts": interrupts.measure,
       "start": sampling.start, "warm": sampling.warm, "throughput": throughput.measure,
       "tracking": tracking.measure, "waits": waits.measure, "crowd": crowd.measure,
       "calls": calls.measure, "heap": heap.measure, "agent": agent.measure}
