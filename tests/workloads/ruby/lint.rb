# lint.rb MS [PROFILE]: RuboCop checks a part of Ruby's library, again and again. With PROFILE,
# stackprof writes its samples there.
require "rubocop"
require_relative "workload"

def lint(ms)
  files = %w[set.rb tempfile.rb time.rb].map { File.join(RbConfig::CONFIG["rubylibdir"], _1) }
  options = %w[--cache false --force-default-config --out /dev/null --stderr]
  finish = cpu_ms + ms
  RuboCop::CLI.new.run(options + files) while cpu_ms < finish
end

$stderr.reopen(File::NULL)
lint(1)
wait_for_start
if ARGV[1]
  require "stackprof"
  File.write(ARGV[1], JSON.generate(StackProf.run(mode: :cpu, ignore_gc: true) { lint(ARGV[0].to_i) }))
else
  lint(ARGV[0].to_i)
end
