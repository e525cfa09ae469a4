"""The yardstick: FastAPI routes that make one query and do nothing else."""

import secrets
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from pydantic import BaseModel
from sqlalchemy import create_engine, text


class Sent(BaseModel):
    model: str
    samples: list[Any]


def main(url: str, port: int) -> None:
    app = FastAPI()
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), pool_size=40)
    add, find = (
        text("INSERT INTO bare VALUES (:id, :body)"),
        text("SELECT * FROM forget_requests WHERE id = :id"),
    )
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE bare (id text PRIMARY KEY, body text)"))

    @app.post("/v1/forget-requests")
    def submit(sent: Sent) -> Response:
        with engine.begin() as connection:
            connection.execute(add, {"id": secrets.token_hex(14), "body": sent.model_dump_json()})
        return Response("{}", 202)

    @app.get("/v1/forget-requests/{request_id}")
    def poll(request_id: str) -> dict[str, Any]:
        with engine.connect() as connection:
            return dict(connection.execute(find, {"id": request_id}).mappings().one())

    uvicorn.run(app, port=port, log_level="warning")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
