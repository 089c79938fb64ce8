"""The Python reference is made from docstrings, so it is only as whole as they are."""

import inspect
import re
from dataclasses import is_dataclass

import pytest
from shortcuts import ROOT

import comity

PAGES = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/python/*.md"))
#: Each name in the reference, with its options.
ENTRIES = dict(re.findall(r"^::: comity\.(\S+)\n((?: .*\n)*)", PAGES, re.MULTILINE))


def public_names():
    """Each public name, such as `testing.Harness`, with what it stands for."""
    names = {name: getattr(comity, name) for name in comity.__all__}
    for module in ("testing", "trace", "zoo"):
        names.pop(module, None)
        home = getattr(comity, module)
        names |= {f"{module}.{name}": getattr(home, name) for name in home.__all__}
    return names


def gaps(name, thing, options=""):
    """What the docstrings of a function, or of a class and its members, leave out."""
    if not (inspect.isclass(thing) or inspect.isfunction(inspect.unwrap(thing))):
        return
    if not (docstring := inspect.getdoc(thing)):
        yield f"{name} has no docstring"
    elif not inspect.isclass(thing):
        yield from unnamed(name, thing, docstring)
    else:
        given_to_users = "merge_init_into_class: false" in options
        if "__init__" in vars(thing) and not (given_to_users or is_dataclass(thing)):
            yield from unnamed(name, thing.__init__, f"{docstring}\n{thing.__init__.__doc__}")
        for key, member in shown_members(thing, options).items():
            yield from gaps(f"{name}.{key}", member)


def shown_members(kind, options):
    """The methods and properties that the reference shows, given the options of the entry."""
    names = dir(kind) if "inherited_members: true" in options else vars(kind)
    if listed := re.search(r" members: \[(.*)\]", options):
        names = listed[1].split(", ")
    found = {
        name: inspect.getattr_static(kind, name, None)
        for name in names
        if not name.startswith(("_", "model_"))
    }
    return {
        name: getattr(member, "fget", None) or getattr(member, "__func__", member)
        for name, member in found.items()
        if not inspect.isclass(member)
    }


def unnamed(name, function, docstring):
    for argument in inspect.signature(function).parameters:
        described = re.search(rf"^ +\**{argument}( \(.*\))?: ", docstring, re.MULTILINE)
        if not (described or argument in ("self", "cls") or argument.startswith("_")):
            yield f"{name} does not describe `{argument}`"


def test_the_reference_has_every_public_name():
    assert [name for name in public_names() if name not in ENTRIES] == []


def test_every_public_docstring_describes_all_its_arguments():
    found = [
        gap
        for name, thing in public_names().items()
        for gap in gaps(name, thing, ENTRIES.get(name, ""))
    ]
    assert found == []


@pytest.mark.parametrize(
    ("docstring", "found"),
    [
        (None, ["Seller.bid has no docstring"]),
        ("Bid a price.", ["Seller.bid does not describe `price`"]),
        ("Bid.\n\nArgs:\n    price: What to ask.", []),
    ],
)
def test_a_gap_is_found(docstring, found):
    class Seller:
        """Sells."""

        def bid(self, price): ...

    Seller.bid.__doc__ = docstring
    assert list(gaps("Seller", Seller)) == found
