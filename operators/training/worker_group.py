"""Collective operations between the workers of one training."""

import json
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import torch
import torch.distributed as dist

from operators import hardware

_TIMEOUT = timedelta(hours=2)  # Long, for slow workers. Ray detects a dead one at once.


@dataclass(frozen=True, slots=True)
class WorkerGroup:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, rank: int, size: int, address: str, from_leader: Callable[[Any], Any]) -> Self:
        """`address` is this node's. Torch would listen on every interface, even for a cluster on one laptop."""
        if size > 1:
            if address == "127.0.0.1":
                for library in ("GLOO", "NCCL"):
                    os.environ.setdefault(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            listener = socket.create_server((address, 0), family=family) if rank == 0 else None
            host, port = from_leader(listener and listener.getsockname()[:2])
            store = dist.TCPStore(
                host, port, size, rank == 0, _TIMEOUT, master_listen_fd=listener.detach() if listener else None
            )
            backend = "nccl" if torch.cuda.is_available() else "gloo"
            dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=_TIMEOUT)
        return cls(rank, size)

    @property
    def is_leader(self) -> bool:
        """Whether this is the one worker that writes."""
        return self.rank == 0

    def all_reduce(self, tensor: torch.Tensor) -> torch.Tensor:
        """In place."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, by way of JSON."""
        if self.size == 1:
            return [value]
        own, device = json.dumps(value).encode(), hardware.device()
        lengths = torch.zeros(self.size, dtype=torch.long, device=device)
        lengths[self.rank] = len(own)
        sizes = self.all_reduce(lengths).tolist()
        texts = torch.zeros(sum(sizes), dtype=torch.uint8, device=device)
        texts.split(sizes)[self.rank].copy_(torch.frombuffer(bytearray(own), dtype=torch.uint8))
        return [json.loads(text.numpy().tobytes()) for text in self.all_reduce(texts).cpu().split(sizes)]

    def leave(self) -> None:
        if self.size > 1:
            dist.destroy_process_group()
