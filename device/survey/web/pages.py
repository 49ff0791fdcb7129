"""The pages."""

from fastapi import APIRouter

from survey.records.folder import Survey


def office_routers(survey: Survey) -> list[APIRouter]:
    return []
