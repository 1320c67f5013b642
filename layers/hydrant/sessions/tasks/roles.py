"""What kind of work a task is, and so which model gets it. No model is asked."""

import re
from functools import cache
from typing import get_args

from hydrant.config.schema import Config
from hydrant.domain.errors import ToolError
from hydrant.domain.inbox import TaskRole

ROLES: tuple[TaskRole, ...] = get_args(TaskRole)

GUIDANCE: dict[TaskRole, str] = {
    "reading": "Find what was asked for and report it briefly, with where you found it. Change nothing.",
    "writing": "Produce the finished piece, and say where you put any files.",
    "review": "Look for faults and list them, the worst first, each with its place. Do not fix them.",
    "advice": "Weigh the options and recommend one, with your reasons.",
    "debug": "Reproduce the fault and find its cause before you change anything. Say how you checked.",
    "general": "",
}

# Patterns for how a word starts, in English, German, French, Spanish, Portuguese and Russian.
_STARTS: dict[TaskRole, str] = {
    "debug": r"debug fix\b repair troubleshoot diagnos root.cause"
    r" why\b.{0,60}?(?:fail|crash|hang|break|error)"
    r" beheb repari fehlersuch corrig répar débog depur arregl soluciona consert исправ почин отлад",
    "review": r"review audit proofread critiq criticis verify fact.check double.check check\b assess evaluat"
    r" inspect prüf überprüf begutacht bewert relis relire vérifi évalu revis verific evalú avali"
    r" провер оцени",
    "advice": r"advi[sc]e recommend suggest should\s(?:i|we) pros\sand\scons which\b.{0,40}?(?:better|best)"
    r" weigh\b brainstorm propose empfiehl empfehl sollte?n?\s(?:ich|wir) conseill recommand recomiend"
    r" recomend aconsej sugier посовет порекоменд",
    "writing": r"write draft compose rewrite translate implement create generate build\b refactor schreib"
    r" verfass übersetz erstell entwirf écri rédig tradui crée escrib redact traduc traduz escrev crea\b"
    r" напиш перевед состав созда",
    "reading": r"read\b summari[sz] extract find\b search look\sup list\b fetch research skim scan\b collect"
    r" gather count\b lies\b fass\w*\b.{0,80}?zusammen such[e\s] finde recherch lis\b résum cherch trouv"
    r" lee\b resum busca encuentr extra[ei] leia procur pesquis прочит найд найти перескаж",
}
# Chinese and Japanese set no spaces between words.
_ANYWHERE: dict[TaskRole, str] = {
    "debug": "调试 調試 修复 修復 排查 除錯 デバッグ 修正",
    "review": "审查 審查 审核 審核 检查 檢查 校对 校對 レビュー 校正",
    "advice": "建议 建議 推荐 推薦 アドバイス おすすめ 提案",
    "writing": "写 寫 起草 翻译 翻譯 実装 書いて 作成 翻訳",
    "reading": "阅读 閱讀 总结 總結 摘要 查找 搜索 搜尋 読んで 要約 調べ",
}
# What is asked for comes first. Later on, a word is more likely part of the material.
_OPENING = 300


@cache
def _signs() -> re.Pattern[str]:
    def either(words: str) -> str:
        return "|".join(words.split())

    groups = (rf"(?P<{r}>\b(?:{either(_STARTS[r])})|{either(_ANYWHERE[r])})" for r in _STARTS)
    return re.compile("|".join(groups))


def infer(task: str) -> TaskRole:
    """The first sign decides, except that reading gives way to what it is done for."""
    found = [sign.lastgroup for sign in _signs().finditer(task[:_OPENING].lower())]
    wanted = next((name for name in found if name != "reading"), found[0] if found else "")
    return next((role for role in ROLES if role == wanted), "general")


def route(
    config: Config, task: str, role: str | None = None, model: str | None = None
) -> tuple[TaskRole, str]:
    """The task's role, and the name of its model."""
    chosen = next((each for each in ROLES if each == role), None) if role else infer(task)
    if not chosen:
        raise ToolError(f"There is no role {str(role)[:80]!r}. The roles: {', '.join(ROLES)}.")
    if not model:
        return chosen, config.model_name(getattr(config.roles, chosen))
    # A model is as likely to know one by its provider's name.
    names = [model] if model in config.models else [n for n, m in config.models.items() if m.model == model]
    if not names:
        known = ", ".join(config.models)
        raise ToolError(f"There is no model {model[:80]!r}. Leave it out, or take one of: {known}.")
    return chosen, names[0]
