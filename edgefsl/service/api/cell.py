"""What a line's controller does: trigger an inspection, and choose the recipe."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from edgefsl.service import limits
from edgefsl.service.api.common import Json, TheStation, result_of
from edgefsl.service.schemas import Body, Record

router = APIRouter(tags=["cell"])


class TriggerQuery(BaseModel, extra="forbid"):
    serial: str | None = Field(
        None, max_length=limits.MAX_SERIAL_LENGTH, description="Names the part in the log."
    )
    camera: int = Field(0, ge=0, description="Cameras count from 0, in the order of `--source`.")


class RecipeInfo(BaseModel):
    name: str
    number: int | None = Field(description="The digits that its name starts with. A PLC chooses it by this.")
    error: str | None = Field(description="Why it cannot be served.")


class RecipeList(BaseModel):
    recipes: list[RecipeInfo]
    current: str | None


class RecipeChoice(Body):
    name: str = Field(max_length=255, description="A recipe's name, or its number.")


@router.post("/trigger", response_model=Record)
async def trigger(station: TheStation, request: Annotated[TriggerQuery, Query()]) -> Json:
    """The record of a frame captured after this request. With none in time, the verdict is `fault`."""
    result = await result_of(station.trigger(request.serial, request.camera))
    return Json(result.to_dict())


@router.get("/recipes")
async def recipes(station: TheStation) -> RecipeList:
    """The classifiers in the folder of `--recipes`, and the one that is served."""
    if not station.recipes:
        return RecipeList(recipes=[], current=None)
    current = station.recipes.current
    listed = [RecipeInfo(**recipe._asdict()) for recipe in station.recipes.list()]
    return RecipeList(recipes=listed, current=current.name if current else None)


@router.put("/recipes/current")
async def choose_recipe(station: TheStation, body: RecipeChoice) -> RecipeList:
    """Serve another recipe. If that fails the station is not ready: it never stays on the previous one."""
    if not station.recipes:
        raise HTTPException(404, "the station has no recipes: start it with --recipes DIR")
    await result_of(station.recipes.switch(body.name))
    return await recipes(station)
