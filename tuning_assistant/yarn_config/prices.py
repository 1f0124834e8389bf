"""List prices in US dollars an hour, on demand. None was read from a vendor's own page, and all go out of date."""

from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.snapshot.notes import note
from tuning_assistant.snapshot.price import Price
from tuning_assistant.yarn_config.machines import Machine, machine

_DATAPROC = "Dataproc in us-central1 on 2026-07-30"
_GOOGLE_RATES = {  # for a vCPU, and for a GiB
    "n2": (0.031611, 0.004237),  # the default, and so the first guess
    "e2": (0.021812, 0.002924),
    "n1": (0.031611, 0.004237),
    "n2d": (0.027502, 0.003686),
    "n4": (0.031190, 0.003540),
    "c3": (0.034650, 0.003938),
    "c4": (0.034650, 0.003938),
    "c4a": (0.030860, 0.003510),
}
_CUSTOM_PREMIUM = 1.05
_DATAPROC_FEE, _DEFAULT_DISK = 0.010, 1000 * 0.04 / 730  # for a vCPU, and for a worker's 1,000 GB

_EMR = "EMR in us-east-1 in January 2026"
_XLARGE = {  # the m, r and c instances of 4 vCPUs
    "5": (0.192, 0.252, 0.170),
    "6i": (0.192, 0.252, 0.170),
    "6g": (0.154, 0.201, 0.136),
    "7i": (0.202, 0.265, 0.179),
    "7g": (0.163, 0.214, 0.145),
}
_EMR_FEE = 0.25  # of the instance's price
_MOST_EMR_FEE = 0.27  # on the fifth generation


def list_price(name: str) -> Price | None:
    rented = machine(name)
    if (usd := _hourly(rented, _CUSTOM_PREMIUM if "custom" in name else 1)) is None:
        return None
    basis = note("price-listed", machine=name, usd=usd, table=_EMR if rented.is_amazon else _DATAPROC)
    return Price(usd=usd, low=usd, high=usd, worker=Resources(rented.yarn_mb, rented.vcores), basis=basis)


def dataproc_price(worker: Resources) -> Price | None:
    """YARN tells a worker's size and not its kind, so the range covers every kind that comes in that size."""
    names = [
        f"{family}-{kind}-{worker.vcores}" for family in _GOOGLE_RATES for kind in ("standard", "highmem", "highcpu")
    ]
    is_on_offer = 0 < worker.vcores < 1000 and worker.vcores % 2 == 0
    fitting = {name: _hourly(machine(name)) or 0 for name in names if is_on_offer and _is_size(name, worker)}
    if not fitting:
        return None
    name, usd = next(iter(fitting.items()))
    basis = note("price-guessed", machine=name, usd=usd, table=_DATAPROC)
    return Price(usd=usd, low=min(fitting.values()), high=max(fitting.values()), worker=worker, basis=basis)


def _is_size(name: str, worker: Resources) -> bool:
    """Older images give YARN four fifths of the memory."""
    rented = machine(name)
    return any(abs(worker.memory_mb / mb - 1) < 0.03 for mb in (rented.yarn_mb, 0.8 * 1024 * rented.memory_gib))


def _hourly(rented: Machine, premium: float = 1) -> float | None:
    if rented.is_amazon:
        prices = _XLARGE.get(rented.family[1:])
        usd = prices and prices["mrc".index(rented.family[0])] * rented.vcores / 4
        return usd and usd + min(usd * _EMR_FEE, _MOST_EMR_FEE if rented.family[1] == "5" else usd)
    rates = _GOOGLE_RATES.get(rented.family)
    machine_usd = rates and premium * (rented.vcores * rates[0] + rented.memory_gib * rates[1])
    return machine_usd and machine_usd + rented.vcores * _DATAPROC_FEE + _DEFAULT_DISK
