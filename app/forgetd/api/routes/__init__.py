"""One thin module for each noun, and the kinds of parameter that several of them take."""

from typing import Annotated

from fastapi import BackgroundTasks, Query

from forgetd.database.pages import NumberedPageQuery, PageQuery

Paging = Annotated[PageQuery, Query()]
NumberedPaging = Annotated[NumberedPageQuery, Query()]
Later = BackgroundTasks  # They run once the answer is sent.
