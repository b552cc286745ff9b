"""Names as the sources have them, whatever the compiler has made of them."""

import re
import shutil
import subprocess

import pytest

from harness import conda
from harness.stacks import has_run
from harness.workloads import SOURCES, build


def record_compiled(hostprof, folder, source, *compiler):
    shutil.copy(SOURCES / "names" / source, folder)
    subprocess.run([*compiler, source, "-o", "shop"], cwd=folder, check=True)
    return hostprof.record("--", folder / "shop").stacks


def test_d(hostprof, tmp_path):
    stacks = record_compiled(hostprof, tmp_path, "shop.d", "gdc", "-O1")

    stacks.assert_chain("D main", "shop.serve", "shop.checkout!(...).checkout", "shop.Cart.total")


@pytest.mark.parametrize("version", ["debian", pytest.param("5", marks=pytest.mark.slow)])
def test_ocaml(hostprof, tmp_path, version):
    launcher = ([] if version == "debian" else
                ["micromamba", "run", "--prefix", conda.environment(f"ocaml={version}")])

    stacks = record_compiled(hostprof, tmp_path, "shop.ml", *launcher, "ocamlopt")

    stacks.holding("Shop.add_tax").assert_all(
        lambda stack: has_run(stack, ("Shop.entry", "Shop.serve", "Stdlib.List.iter")), at_least=50)


def test_copies_of_a_function_have_its_name(hostprof, prepare):
    program = build("clones")
    symbols = subprocess.check_output(["nm", program], text=True)
    assert re.search(r" t scale\.(constprop|isra)\.", symbols), symbols

    hostprof.follow(prepare(program)).stacks.assert_chain("main", "scale")
