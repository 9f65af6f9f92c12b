"""An owner's named models: fits that are kept until they are deleted."""

import secrets
from dataclasses import dataclass

from unbraid.fits import Fit
from unbraid.jobs.account import Account
from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import FIT_FORMAT, FORMAT, read_model
from unbraid.jobs.store import as_fields
from unbraid.wire import Model, ModelPage


@dataclass(frozen=True)
class Models:
    account: Account

    def put(self, name: str, fit: Fit, job_id: str | None = None) -> tuple[Model, bool]:
        """The model, and whether it replaced another."""
        store, version = self.account.store, f"mod_{secrets.token_hex(12)}"
        document = fit.to_json().encode()
        store.require_room(len(document))
        record = {"name": name, "model": fit.model, "format": FORMAT, "fit_format": FIT_FORMAT}
        flat, has_replaced = self.account.apply(
            "put_model",
            after=store.redis.pipeline().set(key("result", version), document),
            kind="model",
            id=version,
            name=name,
            record=record | ({"job": job_id} if job_id else {}),
            pieces=0,
            bytes=len(document),
            max_stored_bytes=store.settings.max_stored_bytes,
        )
        return read_model(self.account.confirmed("model", flat)), bool(has_replaced)

    def get(self, name: str) -> Model:
        return read_model(as_fields(self.account.apply("get_model", name=name)))

    def version(self, name: str) -> str:
        """The id under which the model's fit is stored at this moment."""
        if version := self.account.store.redis.hget(key("models", self.account.owner), name):
            return str(version.decode())
        raise Refusal("model_not_found")

    def page(self, limit: int, cursor: str | None) -> ModelPage:
        records, following = self.account.page("model", (), limit, cursor)
        return ModelPage(items=list(map(read_model, records)), next_cursor=following)

    def delete(self, name: str) -> None:
        self.account.apply("delete_model", name=name)
