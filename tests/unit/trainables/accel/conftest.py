import pytest
import torch

from simulated_cuda import simulated_cuda

REAL = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.fixture(params=["simulated", pytest.param("real", marks=REAL)])
def card(request):
    """Runs a test on the simulation, which it gives, and again on a real GPU, with None."""
    if request.param == "real":
        yield None
    else:
        with simulated_cuda() as simulated:
            yield simulated
