// Calls a function, a template and a method, until it has used 300 ms of CPU time.
module shop;

import core.stdc.time : clock;
import core.volatile : volatileStore;

struct Cart
{
	uint last;

	pragma(inline, false) void total(int count)
	{
		foreach (i; 0 .. count)
			volatileStore(&last, i);
	}
}

pragma(inline, false) void checkout(T)(ref T cart)
{
	cart.total(500_000);
}

pragma(inline, false) void serve(ref Cart cart)
{
	while (clock() < 300_000)
		checkout(cart);
}

void main()
{
	Cart cart;

	serve(cart);
}
