"""The price of a worker: the user's own, or else the list price where the machine can be told."""

import contextlib
import math
import os
import re
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any

import msgspec
from msgspec.structs import replace

from tuning_assistant.errors import SettingError
from tuning_assistant.snapshot.cluster import Cluster, Resources
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.price import Price
from tuning_assistant.sources.io.files import PathLike, path_text, read_bytes, shown_path
from tuning_assistant.yarn_config.machines import machine
from tuning_assistant.yarn_config.prices import dataproc_price, list_price

Prices = float | str | PathLike | Mapping[str, float] | None
_FORMS = (
    'Give the dollars for a worker-hour as in 0.31, a machine type, a table such as {"n2-standard-8": 0.31}, '
    '{"node_hour": 0.31, "vcores": 8, "memory_mb": 26448}, or a .json file that holds either.'
)


def priced(snapshot: Snapshot, prices: Prices) -> Snapshot:
    price = price_of(prices, snapshot.cluster, snapshot.price, on_dataproc=snapshot.dataproc_image is not None)
    return replace(snapshot, price=price) if price and (prices is not None or snapshot.price is None) else snapshot


def price_of(prices: Prices, cluster: Cluster | None, known: Price | None, *, on_dataproc: bool) -> Price | None:
    """`known` is the list price of the workers, where they were described by their machine type."""
    rented = known.machine if known else None
    sizes = Counter(node.total for node in (cluster.nodes if cluster else ()) if node.total.memory_mb)
    worker = sizes.most_common(1)[0][0] if sizes else None
    if prices is None:
        return dataproc_price(worker) if worker and on_dataproc else None
    if isinstance(prices, os.PathLike) or (isinstance(prices, str) and prices.lower().endswith(".json")):
        return _from_table(_read(path_text(prices)), worker, rented)
    if isinstance(prices, str) and re.fullmatch(r"\s*\$?[0-9]*\.?[0-9]+\s*", prices):
        return _given(float(prices.replace("$", "")), worker)
    if isinstance(prices, str):
        with contextlib.suppress(SettingError):
            if listed := list_price(prices):
                # Workers of another size are priced as so many of that machine, or as a part of one.
                is_alike = worker and 0.6 < worker.memory_mb / listed.worker.memory_mb < 1.3
                is_alike = (
                    is_alike and worker and 0.6 < worker.vcores / listed.worker.vcores <= 2
                )  # EMR may double them
                return replace(listed, worker=worker) if is_alike else listed
        raise SettingError(f"There is no list price for {prices!r:.60} here. {_FORMS}")
    return _from_table(prices, worker, rented) if isinstance(prices, Mapping) else _given(prices, worker)


def _read(path: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_bytes(path, 1024**2).decode("utf-8-sig"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SettingError(
            f"{shown_path(path)} is not a table of prices in JSON and UTF-8: {error}. {_FORMS}"
        ) from None


def _from_table(table: Mapping[str, float], worker: Resources | None, rented: str | None) -> Price:
    if "node_hour" in table:
        if unknown := table.keys() - {"node_hour", "vcores", "memory_mb"}:
            raise SettingError(f"prices= does not take {min(map(str, unknown))!r:.40} beside node_hour. {_FORMS}")
        if "vcores" in table and "memory_mb" in table:
            worker = Resources(*(math.ceil(_positive(table[key])) for key in ("memory_mb", "vcores")))
        return _given(table["node_hour"], worker)
    if rented and rented in table:
        return _given(table[rented], worker)
    sizes = {name: Resources(each.yarn_mb, each.vcores) for name in table for each in [machine(str(name))]}
    if worker:
        sizes = {
            name: size
            for name, size in sizes.items()
            if size.vcores == worker.vcores and 0.8 < worker.memory_mb / size.memory_mb < 1.2
        }
    if len({_positive(table[name]) for name in sizes}) != 1:
        fit = "Several machines in prices= fit" if sizes else "No machine in prices= has the size of"
        raise SettingError(f"{fit} the workers. Give the dollars for one of their hours, as in prices=0.31.")
    name = next(iter(sizes))
    return _given(table[name], worker or sizes[name])


def _given(usd: object, worker: Resources | None) -> Price:
    amount = _positive(usd)
    if worker is None:
        raise SettingError(
            "A price for a worker-hour needs the workers' size, and the cluster is not known. "
            'Name the machine type, or give its size too, as in {"node_hour": 0.31, "vcores": 8, "memory_mb": 26448}.'
        )
    return Price(usd=amount, low=amount, high=amount, worker=worker, basis=note("price-given", usd=amount))


def _positive(number: object) -> float:
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 < float(number) < 1e9:
        raise SettingError(f"prices= needs numbers above zero, not {number!r:.40}. {_FORMS}")
    return float(number)
