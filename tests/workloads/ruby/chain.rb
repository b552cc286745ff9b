# chain.rb MS: three quarters in heavy and one in light, which C calls by way of a block.
require_relative "workload"

class Cart
  def self.serve(ms)
    finish = cpu_ms + ms
    new.total while cpu_ms < finish
  end

  def total
    [1].sort_by do |item|
      heavy
      light
      item
    end
  end

  def heavy
    finish = cpu_ms + 15
    while cpu_ms < finish
      done = 0; done += 1 while done < 20_000 # heavy's loop
    end
  end

  def light
    finish = cpu_ms + 5
    while cpu_ms < finish
      done = 0; done += 1 while done < 20_000
    end
  end
end

wait_for_start if ARGV[1] != "at-once"
Cart.serve(ARGV[0].to_i)
