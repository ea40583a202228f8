import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter import ActionPlanner
from adapter._planning.ranking.negation import read_request
from tests.planning.catalogues import assistant

PROHIBITIONS = """
don't delete todo 3 | Please do not delete todo 3. | DONT DELETE TODO 3 | no, never remove it
I don’t want to delete it | Lösche nicht Aufgabe 3 | Die Aufgabe nicht löschen | Lösch das Projekt nicht
no need to add a todo | todo 3 should not be deleted | can you not delete it? | make sure you don't delete todo 3
no borres la tarea 3 | por favor no la elimines | no quiero borrar la tarea | no eliminar | ¡Nunca borres nada!
Lösche Aufgabe 3 nicht | Aufgabe 3 bitte nicht löschen! | Lösch keine Aufgaben | Ich will die Aufgabe nicht löschen
ne supprime pas la tâche 3 | N'efface rien | ne pas supprimer | je ne veux pas supprimer la tâche | supprime pas ça
3番を削除しないで | 3番は消さないでください | 削除するな | 消さなくていいです | 消しちゃだめ
不要删除第 3 项 | 请别删 | 第3项不要刪除 | 請勿刪除 | 我不想删除这个
3번 삭제하지 마 | 지우지 마세요 | 삭제하지 말아 주세요
"""
REQUESTS = """
don't forget to add milk | don't let me forget the rent | I don't need todo 3 any more | which todos are not done?
add "don't feed the cat" | mark todo 2 as not done | why don't you list my todos | play don't stop me now
no olvides añadir leche | no necesito la tarea 3 | no tengo tareas?
Vergiss nicht, Milch zu kaufen | Markiere Aufgabe 3 als nicht erledigt | Ich brauche Aufgabe 3 nicht mehr
Welche Aufgaben sind nicht offen | Zeig Aufgaben, die noch nicht fertig sind | Lösche die nicht erledigten Aufgaben
Zeig nicht erledigte Aufgaben | Zeig alle Aufgaben, die nicht mehr offen sind | Der Drucker funktioniert nicht
n'oublie pas le lait | je n'ai plus besoin de la tâche 3 | affiche les tâches pas finies
牛乳を忘れないで | 3番はもう不要です | 不要なタスクを削除 | 終わってないですか | 「消さないで」を追加
别忘了买牛奶 | 这个不要了 | 删除不要的待办 | 要不要删除？ | 按类别列出待办 | 别人的待办
우유 잊지 마 | 페이지 마지막 항목
"""


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


@pytest.mark.parametrize("intent", listed(PROHIBITIONS))
def test_a_prohibition_asks_for_nothing(intent):
    assert read_request(intent).wanted == ""


@pytest.mark.parametrize("intent", listed(REQUESTS))
def test_other_negatives_are_left_as_they_are(intent):
    assert read_request(intent) == (intent, frozenset())


@pytest.mark.parametrize("embedder", ["default", None])
@pytest.mark.parametrize(
    ("intent", "call"),
    [
        ("don't delete todo 3", "None"),
        ("Important: do not delete todo 3", "None"),
        ("don't delete todo 3, delete todo 4", "deleteTodo(id=4)"),
        ("show the todo list and don't delete anything", "getTodos()"),
        ("add a todo to the list: don't feed the cat", 'createTodo(text="don\'t feed the cat")'),
    ],
)
def test_only_what_is_wanted_is_planned(embedder, intent, call, run):
    assert str(run(ActionPlanner(assistant(), embedder=embedder), "plan", intent)) == call


@pytest.mark.parametrize("intent", ["todo 3, don't delete it", "todo 3, no lo borres", "todo 3、消さないで"])
def test_what_is_forbidden_is_no_alternative_either(intent):
    plan = ActionPlanner(assistant()).plan(intent)
    assert "deleteTodo" not in [each.tool.name for each in ([plan, *plan.alternatives] if plan else [])]


@given(
    st.lists(
        st.sampled_from(["don't ", "no ", "nicht", "ないで", "不要", ",", ":", '"', " ", "İ"]) | st.text(max_size=3)
    )
)
def test_what_is_wanted_is_part_of_the_intent(pieces):
    intent = iter("".join(pieces))
    assert all(character in intent for character in read_request("".join(pieces)).wanted)
