"""The settings of an arc detector."""

import math
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from arcforge.settings import Budget, Settings, VmdSettings, setting
from arcforge.settings.channels import Auxiliary, Voltage
from arcforge.tables import Table
from arcforge_codegen.description import Adc, Channel

_EXTRA_CHANNELS = ("voltage", "auxiliary_1", "auxiliary_2")
_ONLY_STAGED = 'only the recipe series-arc with training.network = "staged" reads more than the current'
_HIGHEST_MAINS = 1.1


SIZES = ("large", "medium", "small")


class Mains(Table):
    volts: float = setting(230, "The rated voltage. Simulation covers 0.85 to 1.1 times it.", 100, 260)
    hz: Literal[50, 60] = setting(
        50, "50 or 60. The detector follows a drift of 7%, or of 3% if it is not staged."
    )


class SensorSettings(Table):
    rate_hz: int = setting(50_000, "Samples a second.", 5000, 250_000)
    adc_bits: int = setting(12, "The converter's resolution.", 8, 16)
    full_scale_a: float = setting(100, "The converter spans plus and minus this current.", 10, 2000)
    bandwidth_hz: float = setting(15_000, "The corner of the sensor and its filter.", 500, 1e6)
    noise_a: float = setting(0.03, "RMS noise at the converter.", 0, 5)
    randomise: bool = setting(True, "Train on many other sensors too. Turn it off to fit yours alone.")


class Simulation(Table):
    circuits: int = setting(
        40_000,
        "Random circuits to train on; adapting takes 15% as many. 0 trains on recordings alone.",
        0,
        200_000,
    )

    @field_validator("circuits")
    @classmethod
    def _can_be_split(cls, circuits: int) -> int:
        if 0 < circuits < 200:
            raise ValueError("should be 0, or at least 200 to split for training, validation and test")
        return circuits


class Training(Table):
    features: Literal["half-cycle"] = setting(
        "half-cycle", "The front end: each half-cycle's shape, and VMD."
    )
    network: Literal["history"] = setting("history", "The network: a CNN over the last ten half-cycles.")
    filters: int = setting(28, "Channels in each layer of the network.", 4, 128)
    epochs: int = setting(16, "Passes over the training data.", 1, 1000)
    leave_out_families: bool = setting(False, "Also score each load family after training without it (slow).")


class Trip(Table):
    standard: str = setting("iec-62606", "iec-62606, ul-1699, gb-14287.4, or your own file of limits.")
    sensitivity: float = setting(
        1, "Times the standard's nuisance_share: higher misses fewer arcs and trips more.", 1e-3, 50
    )
    mechanism_ms: float = setting(20, "From the trip signal until the contacts are open.", 0, 1000)
    boot_ms: float = setting(10, "From power-on until the detector takes its first sample.", 0, 50)
    processing_ms: float = setting(5, "The longest wait from a window's last sample to its verdict.", 0, 100)

    @property
    def delay_s(self) -> float:
        """From the end of the deciding window until the contacts are open."""
        return (self.processing_ms + self.mechanism_ms) / 1000


class Verify(Table):
    trials: int = setting(20, "Trials for each row of the standard.", 1, 10_000)
    soak_hours: float = setting(0.5, "Simulated hours of healthy, switching loads.", 0, 100_000)
    wide_rows: bool = setting(True, "Also report on solar, heavy loads and noise, which no standard tests.")
    wide_soak_hours: float = setting(0.5, "A second soak with such loads, up to soak_hours long.", 0, 100_000)
    manifests: tuple[str, ...] = setting((), "Recordings to check as further rows, relative to this file.")


class ArcSettings(Settings):
    """What every arc detector has."""

    mains: Mains = Mains()
    sensor: SensorSettings = SensorSettings()
    simulation: Simulation = Simulation()
    training: Training = Training()
    trip: Trip = Trip()
    verify: Verify = Verify()

    @model_validator(mode="before")
    @classmethod
    def _has_such_channels(cls, values: Any) -> Any:
        for name in _EXTRA_CHANNELS:
            if isinstance(values, dict) and name in values and name not in cls.model_fields:
                raise ValueError(f"{name}: {_ONLY_STAGED}; remove that table")
        return values

    @property
    def extra_channels(self) -> dict[str, Voltage | Auxiliary]:
        """Those that are enabled, by table, in the order in which they follow the current."""
        tables = {name: getattr(self, name) for name in _EXTRA_CHANNELS if hasattr(self, name)}
        return {name: table for name, table in tables.items() if table.enabled}

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.adc.channels)

    @property
    def adc(self) -> Adc:
        extra = (table.channel for table in self.extra_channels.values())
        return Adc(self.sensor.adc_bits, (Channel.current(self.sensor.full_scale_a), *extra))

    @property
    def processing_ms(self) -> float:
        return self.trip.processing_ms

    @property
    def standard_name(self) -> str:
        return self.trip.standard

    @property
    def verify_manifests(self) -> tuple[str, ...]:
        return self.verify.manifests


class SeriesArcTraining(Training):
    features: Literal["phase", "half-cycle"] = setting(  # type: ignore[assignment]
        "phase",
        "The front end: phase (a trace that follows the mains), or half-cycle (rows of features).",
    )
    network: Literal["staged", "history"] = setting(  # type: ignore[assignment]
        "staged", "staged (for phase; it remembers a second), or history (for half-cycle; ten half-cycles)."
    )
    filters: int = setting(32, "Channels in each layer of a network that is trained from scratch.", 4, 128)
    epochs: int = setting(
        8, "Passes over the training data. Adapting needs them only for recordings.", 1, 1000
    )
    weights: str = setting(
        "reference", "What staged begins with: reference, a file from `arcforge pretrain`, or none."
    )
    size: Literal["fit", "large", "medium", "small"] = setting(
        "fit",
        "Of staged: large, medium (without VMD), small, or fit for the best that budget and board allow.",
    )
    use_vmd: bool = setting(True, "Give the staged network the modes' features. Off, it costs less.")

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.features == "phase") != (self.network == "staged"):
            raise ValueError(
                'features = "phase" goes with network = "staged", and "half-cycle" with "history"'
            )
        if self.network == "staged" and self.leave_out_families:
            raise ValueError('leave_out_families needs network = "history"')
        if self.network == "history" and self.size != "fit":
            raise ValueError('size needs network = "staged"')
        if self.network == "history" and not self.use_vmd:
            raise ValueError('use_vmd = false needs network = "staged"')
        return self


class ChannelBudget(Budget):
    extra_channel_share: float = setting(
        0.1, "Each channel beside the current raises the three budgets by this share.", 0, 1
    )


class SeriesArcSettings(ArcSettings):
    budget: ChannelBudget = ChannelBudget()
    training: SeriesArcTraining = SeriesArcTraining()
    vmd: VmdSettings = VmdSettings()
    voltage: Voltage = Voltage()
    auxiliary_1: Auxiliary = Auxiliary()
    auxiliary_2: Auxiliary = Auxiliary()

    @property
    def limits(self) -> dict[str, int]:
        factor = 1 + self.budget.extra_channel_share * len(self.extra_channels)
        return {name: round(factor * limit) for name, limit in super().limits.items()}

    @property
    def auxiliaries(self) -> int:
        return self.auxiliary_1.enabled + self.auxiliary_2.enabled

    @model_validator(mode="after")
    def _channels_fit(self) -> Self:
        names = {"current"}
        for key, table in self.extra_channels.items():
            if self.training.network != "staged":
                raise ValueError(f"{key}.enabled: {_ONLY_STAGED}")
            if not table.name or table.name.casefold() in names:
                raise ValueError(f"{key}.name must name its column in recordings, and no other channel")
            names.add(table.name.casefold())
        peak_v = _HIGHEST_MAINS * math.sqrt(2) * self.mains.volts
        if self.voltage.enabled and self.voltage.full_scale_v < peak_v:
            raise ValueError(f"voltage.full_scale_v is below the {peak_v:.0f} V peak of a high mains")
        return self
