"""A scripted model whose first reply is cut."""

from tests.support.scripted import Say


def cut_then_finished(whole, cut):
    def answer(request):
        return whole[cut:] if "cut off" in request.last else Say(whole[:cut], "length", input_tokens=10)

    return answer
