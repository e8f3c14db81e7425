from .diffusion import check_diffusion_model as check_diffusion_model
from .fixtures import isolated_registry as isolated_registry
from .stages import check_stage as check_stage
from .verdict import CheckError as CheckError
