# waits.rb: one thread sleeps from before the start, and the main one naps after it.
require_relative "workload"

def sleep_long = sleep
def nap = sleep(0.01)

sleeper = Thread.new { sleep_long }
Thread.pass until sleeper.stop?
wait_for_start
loop { nap }
