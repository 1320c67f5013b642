"""A server of the current protocol, on the SDK. Run as a program, it is on stdio."""

from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

server = MCPServer("current", log_level="ERROR")
booked = []


class Seat(BaseModel):
    row: int


def which_seat() -> Elicit[Seat]:
    return Elicit("Which row?", Seat)


@server.tool()
def book(
    city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})],
    seat: Annotated[Seat, Resolve(which_seat)],
) -> str:
    booked.append(city)
    return f"Booking {len(booked)}: {city}, row {seat.row}"


@server.resource("note://{name}")
def note(name: str) -> str:
    return f"A note on {name}"


if __name__ == "__main__":
    server.run()
