"""The KV cache: under the causal mask, a token's key and value never change, so they are worked out once."""

from torch import Tensor


class KVCache:
    """The keys and values of the tokens read so far, so that a new token costs only its own."""

    def __init__(self, block_size: int) -> None:
        self.block_size = block_size
        self.layers: dict[str, tuple[Tensor, Tensor]] = {}
        self.length = 0  # tokens held; the model moves it on after each pass

    def extend(self, layer: str, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Add the new tokens' keys and values, and return those of all tokens."""
        B, H, T, D = k.shape
        if layer not in self.layers:
            self.layers[layer] = k.new_empty(B, H, self.block_size, D), v.new_empty(B, H, self.block_size, D)
        keys, values = self.layers[layer]
        keys.narrow(2, self.length, T).copy_(k)  # keys[:, :, length : length + T] = k, but quicker to call
        values.narrow(2, self.length, T).copy_(v)
        return keys.narrow(2, 0, self.length + T), values.narrow(2, 0, self.length + T)
