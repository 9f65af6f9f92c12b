"""An owner's named models: fits that are kept until they are deleted."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from unbraid.jobs.account import Account, Content
from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import read_model
from unbraid.jobs.store import as_fields
from unbraid.jobs.subsets import as_hash
from unbraid.subsets.fitset import FitSet, Fitted
from unbraid.wire import Model, ModelPage


@dataclass(frozen=True)
class Models:
    account: Account

    def put(self, name: str, fit: Fitted, job_id: str | None = None) -> tuple[Model, bool]:
        """The model, and whether it replaced another."""
        version, record, replaced = f"mod_{secrets.token_hex(12)}", {"name": name, "job": job_id}, 0
        with suppress(Refusal):
            replaced = self.get(name).bytes
        if isinstance(fit, FitSet):
            record |= {"model": fit[fit.widest.name].model, "by": fit.by_name}
            content = Content({"subsets": as_hash(fit)}, bytes_replaced=replaced)
        else:
            record["model"], content = fit.model, Content(fit=fit.to_json())
        flat, has_replaced = self.account.create("put_model", "model", version, record, content)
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
