"""Compiling for size, which makes these kernels faster and three times as quick to compile.

Their loops run over a few inputs or outputs, and the hot ones are written in `lanes`. Left to
itself, LLVM would unroll and vectorise every one, again in each kernel that calls them.
"""

from typing import Any

from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.extending import register_jitable

from motorium.core.jit import OPTIONS, Function, cached


class _Lower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = f"{__name__}.lowering"

    @property
    def lowering_class(self) -> type[Lower]:
        return _Lower


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


def kernel(function: Function) -> Function:
    """Compile like `motorium.core.jit.kernel`, but for size."""
    return cached(function, pipeline_class=_Compiler)


def inlined(function: Function) -> Function:
    """Compile a function, for size, into each kernel that calls it. Python calls it as it is."""
    return register_jitable(forceinline=True, pipeline_class=_Compiler, **OPTIONS)(function)
