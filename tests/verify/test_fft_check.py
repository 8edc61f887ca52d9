"""The FFT, which exported code takes only on axes that are too long for the slow side."""

import pytest

import identity_search
from identity_search.verify import fft_check

CYCLIC = "sum(x[j] * y[(i - j) % n] for j in range(n))"


def test_a_fault_in_the_fft_alone_is_found(monkeypatch):
    compiled = fft_check.compile_export

    def with_fault(answer):
        fast = compiled(answer)
        module = fft_check.inspect.unwrap(fast).__globals__
        right = module["fourier_convolution"]
        module["fourier_convolution"] = lambda *arguments: right(*arguments)[::-1]
        return fast

    request = (f"[{CYCLIC} for i in range(n)]", ["x[n]", "y[n]"])
    assert identity_search.find(*request, method="derive").evidence == "proved"
    monkeypatch.setattr(fft_check, "compile_export", with_fault)
    with pytest.raises(identity_search.InternalError):
        identity_search.find(*request, method="derive")
