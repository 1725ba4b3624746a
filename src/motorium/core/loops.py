"""Telling LLVM how long a kernel's loops are.

Most run over three axes or a few joints. Left to itself, LLVM would unroll and vectorise each for
thousands of rounds, which doubles the time to compile and makes short loops slower.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

Function = TypeVar("Function", bound=Callable[..., Any])

_ONE = ir.IntType(32)(1)
_LONG = [["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", _ONE]]
_SHORT = [*_LONG, ["llvm.loop.vectorize.width", _ONE]]


def long_loops(function: Function) -> Function:
    """Mark a function whose inner loops are long enough to vectorise. It goes below `@kernel`."""
    function.long_loops = True  # type: ignore[attr-defined]
    return function


class Compiler(CompilerBase):
    """Numba's own pipeline, but for a hint on every loop."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = f"{__name__}.lowering"

    @property
    def lowering_class(self) -> type[Lower]:
        return _Lower


class _Lower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        hints = _LONG if hasattr(self.func_ir.func_id.func, "long_loops") else _SHORT
        self._hints = {}
        for loop in compute_cfg_from_blocks(self.blocks).loops().values():
            node = _loop_node(self.module, hints)
            for block in map(self.blocks.get, loop.body):
                if loop.header in block.terminator.get_targets():
                    self._hints[id(block)] = node

    def lower_block(self, block: Any) -> None:
        super().lower_block(block)
        if id(block) in self._hints:
            self.builder.block.terminator.set_metadata("llvm.loop", self._hints[id(block)])


def _loop_node(module: ir.Module, hints: list[Any]) -> ir.MDValue:
    """Return a loop's metadata, which by LLVM's rules begins with itself."""
    operands = [module.add_metadata(hint) for hint in hints]
    node = ir.MDValue(module, operands, name=str(len(module.metadata)))
    node.operands = (node, *operands)
    return node
