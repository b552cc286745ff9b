# For each line "NUMBER MS", compiles a chain of methods with that number, and works in it.
DEPTH = 20

def work(ms)
  now = -> { Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :millisecond) }
  finish = now.call + ms
  1000.times.sum while now.call < finish
end

$stdin.each_line do |line|
  number, ms = line.split
  names = Array.new(DEPTH) { |level| "soak_ruby_#{number}_#{level}" }
  methods = [*names, "work"].each_cons(2).map { |name, callee| "def #{name}(ms) = #{callee}(ms)" }
  eval("Class.new do\n#{methods.join("\n")}\nend.new.#{names[0]}(#{ms})", binding, "#{number}.rb")
end
