"""A halo exchange for ICON4Py that needs only mpi4py, where ICON4Py's own needs GHEX. Importing this registers it."""

from typing import Any

import mpi4py.MPI
import numpy as np
from icon4py.model.common import dimension as dims
from icon4py.model.common.decomposition import definitions, mpi_decomposition

mpi_decomposition.mpi4py = mpi4py  # ICON4Py forgets this module if GHEX is missing.


class Exchange(definitions.ExchangeRuntime):  # type: ignore[misc]
    def __init__(self, process: Any, parts: Any) -> None:
        self.communicator = process.comm
        #: For each dimension and each rank, the points that are sent to it and those that are received from it.
        self.routes = {
            dim: self._routes(parts.global_index(dim), parts.owner_mask(dim)) for dim in dims.horizontal_dims()
        }

    def _routes(self, numbers: np.ndarray, is_owned: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        def shared(are_ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            found = np.flatnonzero(are_ours & np.isin(numbers, theirs))
            return found[np.argsort(numbers[found])]

        ranks = self.communicator.allgather((numbers[~is_owned], numbers[is_owned]))
        return [(shared(is_owned, halo), shared(~is_owned, own)) for halo, own in ranks]

    def start(self, dim: Any, *fields: Any, stream: Any = None) -> Any:
        for array in (getattr(field, "ndarray", field) for field in fields):
            arrived = self.communicator.alltoall([array[sent] for sent, _ in self.routes[dim]])
            for (_, received), values in zip(self.routes[dim], arrived):
                array[received] = values
        return definitions.SingleNodeResult()

    def my_rank(self) -> int:
        return int(self.communicator.Get_rank())

    def get_size(self) -> int:
        return int(self.communicator.Get_size())


definitions.create_exchange.register(mpi_decomposition.MPICommProcessProperties, Exchange)
definitions.create_halo_exchange_wait.register(Exchange, definitions.HaloExchangeWait)
