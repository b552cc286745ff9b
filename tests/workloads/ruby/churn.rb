# churn.rb COUNT: outer_N calls inner_N by way of a block, all in file_N.rb, and all are then freed.
require_relative "workload"

def evaluate(number)
  eval(<<~CODE, binding, "file_#{number}.rb")
    Class.new do
      def outer_#{number} = [1].each { inner_#{number} }
      def inner_#{number} = count(30_000)
    end.new.then { |object| object.outer_#{number} }
  CODE
end

wait_for_start
ARGV[0].to_i.times do |number|
  evaluate(number)
  GC.start if number % 31 == 0
  GC.compact if number % 127 == 0
end
