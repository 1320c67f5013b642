import json

from tests.scenarios.script import PATIENCE
from tests.support.web_site import Answer, WebSite, moved


def test_a_page_is_read_and_a_redirect_to_an_unlisted_private_host_is_not(scene):
    def fetch(url, answer):
        order = f"<<call web_fetch {json.dumps({'url': url})}>>"
        assert scene.telegram.update(order).post(scene.hydrant.url).status_code == 200
        assert scene.telegram.wait_for(answer, timeout=PATIENCE)

    with WebSite({"/": Answer("<p>High tide is at <i>noon</i> &amp; midnight")}) as site:
        site.routes["/away"] = moved(f"http://localhost:{site.port}/")
        fetch(site.url, "High tide is at")
        fetch(f"{site.url}/away", "is not on the public internet")
        assert [seen.path for seen in site.seen] == ["/", "/away"]
