"""Lets SGLang's serving code be imported without GPU, image and audio packages. Import it before any of that code."""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

import torch._dynamo  # noqa: F401 - it must find Triton missing
from sglang._platform_stubs import _MockModule
from transformers.utils import is_torchvision_available

# No request for text runs any of these.
STUBBED = (
    "soundfile",
    "torchvision",
    "triton",
    "sglang.srt.elastic_ep.expert_backup_manager",
    "sglang.srt.entrypoints.openai.transcription_adapters",
    "sglang.srt.layers.quantization",
    "sglang.srt.managers.data_parallel_controller",
    "sglang.srt.managers.scheduler",
    "sglang.srt.model_loader",
    "sglang.srt.multimodal.exact_gpu_image_preprocess",
)


class Stubs(MetaPathFinder, Loader):
    """Answers the import of a stubbed package with the mock that SGLang itself uses for Triton on macOS."""

    def find_spec(
        self, fullname: str, _path: Sequence[str] | None, _target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Claim the stubbed packages and all below them."""
        stubbed = any(f"{fullname}.".startswith(f"{name}.") for name in STUBBED)
        return ModuleSpec(fullname, self, is_package=True) if stubbed else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        """Return the mock."""
        module: ModuleType = _MockModule(spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """Give it the two members for which a mock will not do."""
        vars(module).update(__version__="3.0.0", QUANTIZATION_METHODS={})


is_torchvision_available()  # transformers remembers the answer
sys.meta_path.insert(0, Stubs())
