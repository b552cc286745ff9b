# rarities.rb MS: works for that long under each of the less usual kinds of frame.
require_relative "workload"

MS = ARGV[0].to_i

module Shop
  module Taxed
    def 合計 = count_for(MS)
  end

  Late = Class.new do
    @note = "NotItsName".freeze
    def named_late = count_for(MS)
  end

  class Cart
    include Taxed
    define_method(:generated) { count_for(MS) }

    def with_match
      "a" =~ /a/
      [1].each { [2].each { count_for(MS) } }
    end

    def in_thread = count_for(MS)
    def in_child = count_for(MS)
    def in_fiber = count_for(MS)

    def rescuing
      Integer("x")
    rescue ArgumentError
      count_for(MS) # in the rescue
    end
  end

  Copy = Late.dup

  def self.descend(depth)
    return count_for(MS) if depth.zero?

    (depth % 25).zero? ? [1].each { descend(depth - 1) } : descend(depth - 1)
  end
end

wait_for_start
cart = Shop::Cart.new
cart.合計
cart.generated
cart.with_match
cart.rescuing
Shop::Late.new.named_late
Shop::Copy.new.named_late
Shop.descend(500)
Thread.new { cart.in_thread }.join
Fiber.new { cart.in_fiber }.resume
Process.wait(fork { cart.in_child })
