# Shop.serve() works in Shop.Cart.price/2 for ever. The rest is there for the compiler.
defmodule Shop.Cart do
  defstruct items: [], owner: nil

  def price(0, sum), do: sum
  def price(left, sum), do: price(left - 1, rem(sum + left, 1021)) # price's loop
end

defmodule Shop do
  use GenServer

  def serve do
    [_] = total([1])
    serve()
  end

  def total(items), do: Enum.map(items, &(&1 + Shop.Cart.price(300_000, 0))) ++ tl(items)

  def init(cart), do: {:ok, cart}

  for number <- 1..20 do
    def unquote(:"offer_#{number}")(%Shop.Cart{items: items} = cart, options) do
      with {:ok, limit} <- Keyword.fetch(options, :limit),
           [_ | _] = cheap <- for({name, price} <- items, price < limit, do: name) do
        "#{cart.owner} may have #{Enum.join(cheap, ", ")} for #{unquote(number)}"
      else
        :error -> raise ArgumentError, "no limit in #{inspect(options)}"
        [] -> nil
      end
    end
  end
end
