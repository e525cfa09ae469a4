"""The operator's settings, read from `FORGETD_*` environment variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from platformdirs import user_data_path
from pydantic import BaseModel, Field, HttpUrl, IPvAnyNetwork, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from forgetd.errors import SetupError
from forgetd.fields import ModelName

_Share = Annotated[float, Field(ge=0, le=1)]


class _Group(BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class BaselineSettings(_Group):
    """How the baselines train and when they stop. Every report records these."""

    learning_rate: float = Field(default=5e-5, gt=0)
    max_steps: int = Field(default=100, ge=1)
    seul_s_ma_margin: _Share = 0.05
    seul_max_s_el: _Share = 0.05
    kul_max_el: _Share = 0.0499
    kul_max_ma: _Share = 0.2994
    max_perplexity_ratio: float = Field(default=1.5, ge=1)
    allow_bfloat16: bool = True


class GuardedSettings(_Group):
    """What `seul_guarded` must show before it publishes. Every report records these."""

    memorised_above: float = Field(default=3.0, gt=0)
    pass_within: float = Field(default=2.5, gt=0)
    max_s_el: _Share = 0.05
    max_neighbours_lost: _Share = 0.05
    max_unprotected_lost: _Share = 0.05
    max_perplexity_ratio: float = Field(default=1.01, ge=1)
    max_perplexity_ratio_to_version_0: float = Field(default=1.1, ge=1)
    earlier_erasures_tested: int = Field(default=16, ge=1)
    max_tries: int = Field(default=3, ge=1, le=10)
    max_steps: int = Field(default=30, ge=1)


class AnnotationSettings(_Group):
    """How spans are found. Models are Hugging Face ids or folders; `none` turns one off."""

    online_alpha: float | None = Field(default=None, lt=0)
    ner_model: str | None = "dslim/bert-base-NER"
    ner_int8: bool = True
    reference_model: str | None = "HuggingFaceTB/SmolLM2-135M"
    multilingual_model: str | None = "openai/privacy-filter"
    embedding_model: str | None = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
    llm_model: str | None = None
    llm_url: HttpUrl | None = None
    llm_api_key: SecretStr | None = None
    llm_timeout_seconds: float = Field(default=60, gt=0)

    @field_validator("ner_model", "reference_model", "multilingual_model", "embedding_model", "llm_model")
    @classmethod
    def _none_turns_it_off(cls, name: str | None) -> str | None:
        return None if name and name.lower() == "none" else name

    @model_validator(mode="before")
    @classmethod
    def _no_default_beside_the_operators_choice(cls, given: Any) -> Any:
        """Whoever has chosen their own NER model, or none, may have no hub to fetch more from."""
        usual = cls.model_fields["ner_model"].default
        if isinstance(given, dict) and given.get("ner_model", usual) != usual:
            return dict.fromkeys(("multilingual_model", "embedding_model")) | given
        return given

    @model_validator(mode="after")
    def _endpoint_has_a_model(self) -> Self:
        if self.llm_url and not self.llm_model:
            raise ValueError("LLM_URL needs LLM_MODEL, the name of the model at that endpoint")
        return self

    def recipient(self, annotation: str) -> str | None:
        """The host that text is sent to under this annotation, if any leaves the service."""
        return self.llm_url.host if self.llm_url and annotation in ("auto", "offline") else None


class DeploymentSettings(_Group):
    """An OpenAI-compatible endpoint that deployment checks may send prompts to."""

    url: HttpUrl  # up to and including /v1
    model: str
    api_key: SecretStr | None = None
    api: Literal["completions", "chat"] = "completions"
    timeout_seconds: float = Field(default=60, gt=0)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FORGETD_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("forgetd"))
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    store_url: str | None = None
    scratch_dir: Path | None = None
    admin_key: SecretStr | None = None
    master_key: SecretStr | None = None
    new_master_key: SecretStr | None = None
    sample_retention_days: float | None = Field(default=None, ge=0, le=36_500)
    model_roots: Annotated[list[Path], NoDecode] = Field(default_factory=lambda: [Path.cwd()])
    lease_seconds: float = Field(default=60, ge=1, le=86_400)
    max_attempts: int = Field(default=5, ge=1)
    job_deadline_seconds: float = Field(default=6 * 3600, ge=1, le=30 * 86_400)
    relief_after_seconds: float = Field(default=20, ge=0, le=30 * 86_400)  # 0 is never
    default_due_days: int = Field(default=30, ge=1, le=3650)
    default_extension_days: int = Field(default=30, ge=1, le=3650)
    controller: str = Field(default="", max_length=500)
    webhook_networks: Annotated[list[IPvAnyNetwork], NoDecode] = []
    inference_models: int = Field(default=2, ge=1)
    inference_calls: int = Field(default=8, ge=1)
    output_filter: bool = False
    max_body_bytes: int = Field(default=32 * 2**20, ge=1)
    max_queued: int = Field(default=200_000, ge=1, lt=2**31)
    rate_limit: int = Field(default=1200, ge=0, lt=2**31)  # calls a minute for each key; 0 is no limit
    admin_rate_limit: int = Field(default=0, ge=0, lt=2**31)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda|cuda:\d{1,2}(,cuda:\d{1,2})*)$")
    worker_models: Annotated[list[ModelName], NoDecode] = []
    seed: int = Field(default=0, ge=0, lt=2**32)
    annotation: Annotated[AnnotationSettings, NoDecode] = AnnotationSettings()
    guarded: Annotated[GuardedSettings, NoDecode] = GuardedSettings()
    baselines: Annotated[BaselineSettings, NoDecode] = BaselineSettings()
    deployments: Annotated[dict[ModelName, DeploymentSettings], NoDecode] = {}

    @property
    def scratch_path(self) -> Path:
        return self.scratch_dir or self.data_dir / "scratch"

    @property
    def admin_key_path(self) -> Path:
        return self.data_dir / "admin.key"

    @property
    def master_key_path(self) -> Path:
        return self.data_dir / "master.key"

    @property
    def new_master_key_path(self) -> Path:
        """It exists only during a rotation."""
        return self.data_dir / "master.key.new"

    @property
    def wake_path(self) -> Path:
        """Without a broker, it is touched when a job is queued."""
        return self.data_dir / "wake"

    @property
    def url_path(self) -> Path:
        """Where a running `forgetd serve` leaves its address, for clients on the same machine."""
        return self.data_dir / "url"

    @field_validator("model_roots", mode="before")
    @classmethod
    def _split_like_path(cls, value: object) -> object:
        return [part for part in value.split(os.pathsep) if part] if isinstance(value, str) else value

    @field_validator("model_roots")
    @classmethod
    def _resolve_roots(cls, roots: list[Path]) -> list[Path]:
        return [root.expanduser().resolve() for root in roots]

    @field_validator("worker_models", "webhook_networks", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("data_dir", "scratch_dir")
    @classmethod
    def _resolve_folder(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser().resolve()

    @field_validator("store_url")
    @classmethod
    def _is_a_bucket_or_a_folder(cls, url: str | None) -> str | None:
        if url is None or re.fullmatch(r"s3://[\w.-]+(/[\w.-]+)*/?", url, re.ASCII):
            return url
        if "://" in (folder := url.removeprefix("file://")):
            raise ValueError("must be a folder, or s3://BUCKET/PREFIX with credentials in AWS_* variables")
        return str(Path(folder).expanduser().resolve())

    @field_validator("broker_url")
    @classmethod
    def _is_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://")):
            raise ValueError("must start with redis:// or rediss://")
        return url

    @field_validator("admin_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all("!" <= char <= "~" for char in key.get_secret_value()):
            raise ValueError("must be printable ASCII without spaces")
        return key

    @field_validator("master_key", "new_master_key")
    @classmethod
    def _is_long_enough(cls, key: SecretStr | None) -> SecretStr | None:
        if key and len(key.get_secret_value()) < 32:
            raise ValueError("must have at least 32 characters; make one with `openssl rand -hex 32`")
        return key


def load_settings() -> Settings:
    """Read the environment. A bad value is named but not shown, since it may be a secret."""
    try:
        return Settings()
    except pydantic.ValidationError as error:
        faults = [
            f"FORGETD_{'__'.join(map(str, fault['loc'])).upper()}: {fault['msg']}" for fault in error.errors()
        ]
        raise SetupError("invalid_setting", "; ".join(faults).replace("Value error, ", "")) from None
