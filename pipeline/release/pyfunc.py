"""A registered version as an MLflow model. It is stored as this code, and not as a pickle."""

from pathlib import Path

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class Pyfunc(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # MLflow also runs this file on saving, before the bundled package is on `sys.path`.
        from pipeline.deployed import apply_rules
        from pipeline.recommender import Recommender

        model_directory = Path(context.artifacts["rules"]).parents[1]
        model = Recommender.load(context.artifacts["recommender"])
        self._recommender = apply_rules(model, model_directory)

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: object = None
    ) -> pd.DataFrame:
        """A row is a `user` and an `item` to rate, or arguments of `Recommender.recommend`."""
        if "item" in (pairs := pd.DataFrame(model_input)):
            return self._recommender.predict(pairs)
        rows = []
        for number, (_, cells) in enumerate(pd.DataFrame(model_input, dtype=object).iterrows()):
            request = cells.dropna().to_dict()
            answer = self._recommender.recommend(**request | {"k": int(request.get("k", 10))})
            rows += [
                (number, request.get("user"), item.id, rank, item.score, item.title, answer.source)
                for rank, item in enumerate(answer, start=1)
            ]
        columns = ["request", "user", "item", "rank", "score", "title", "source"]
        return pd.DataFrame(rows, columns=columns)


set_model(Pyfunc())
