/*
 * leak [ROUNDS]: add_to_cache keeps 30,000 bytes a round, in the chunk that parse_request has just
 * freed. It prints a dot for each. With AS_MODULE it is Python's module `leak`, with those two.
 */
#ifdef AS_MODULE
#include <Python.h>
#endif
#include <string.h>

#include "../workload.h"

#define BLOCK_BYTES 30000

static void *volatile last;

FRAME void parse_request(void)
{
	last = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
	free(last);
}

FRAME void add_to_cache(void)
{
	last = memset(malloc(BLOCK_BYTES), 2, BLOCK_BYTES);
}

#ifdef AS_MODULE
FRAME PyObject *call_parse(PyObject *module, PyObject *none)
{
	parse_request();
	Py_RETURN_NONE;
}

FRAME PyObject *call_add(PyObject *module, PyObject *none)
{
	add_to_cache();
	Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit_leak(void)
{
	static PyMethodDef methods[] = { { "parse_request", call_parse, METH_NOARGS, NULL },
					 { "add_to_cache", call_add, METH_NOARGS, NULL },
					 { 0 } };
	static struct PyModuleDef module = { PyModuleDef_HEAD_INIT, "leak", .m_methods = methods };

	return PyModule_Create(&module);
}
#else
int main(int argc, char **argv)
{
	wait_for_start();
	for (long left = number_argument(argc, argv, 1, INT32_MAX); left > 0; left--) {
		parse_request();
		add_to_cache();
		if (write(STDOUT_FILENO, ".", 1) != 1)
			return 1;
		usleep(100);
	}
	return 0;
}
#endif
