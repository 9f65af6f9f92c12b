import gzip

from tests.service.calls import CSV, GROUPS, LONG, fitted, refusal, submit, upload


def test_a_file_comes_as_the_body_or_in_a_form(server):
    plain = server.http.post("/v1/datasets?name=a.csv", content=gzip.compress(CSV.encode()))
    form = server.http.post("/v1/datasets", files={"file": ("a.csv", CSV)})
    for response in (plain, form):
        dataset = response.json()
        assert (response.status_code, dataset["name"], dataset["rows"]) == (201, "a.csv", 300)
        assert [column["type"] for column in dataset["columns"]] == ["text", "number", "number"]
        assert server.http.get(response.headers["location"]).json() == dataset
    assert server.http.get("/v1/datasets?limit=2").json()["items"] == [form.json(), plain.json()]


def test_bad_uploads(server):
    def post(query="", **body):
        return refusal(server.http.post(f"/v1/datasets{query}", **body))

    assert post(content="")[0] == 422
    assert post(files={"data": CSV}) == (422, "missing_file")
    assert post("?decimals=,", content=CSV) == (422, "unknown_option")
    broken = {"Content-Type": "multipart/form-data; boundary=b"}
    assert post(content="nonsense", headers=broken) == (422, "invalid_form")


def test_an_ambiguous_column_is_refused_until_an_option_settles_it(server):
    content = "id\tsize\n" + "".join(f"r{n}\t{1 + n % 2 * 7},{101 + n}\n" for n in range(60))
    body = GROUPS | {"dataset": upload(server.http, content), "y": "size"}
    assert server.http.post("/v1/jobs", json=body).json()["field"] == "decimal"
    path = fitted(
        server.http, body | {"dataset": upload(server.http, content, params={"decimal": ","})}
    )
    assert max(server.http.get(f"{path}/result").json()["means"]) < 10


def test_a_repeated_upload_is_stored_once(server):
    key = {"Idempotency-Key": "upload"}
    assert upload(server.http, headers=key) == upload(server.http, headers=key)
    other = server.http.post("/v1/datasets", content="y\n1\n", headers=key)
    assert refusal(other) == (422, "idempotency_key_reused")


def test_a_dataset_cannot_be_deleted_from_under_a_job(server):
    dataset = upload(server.http)
    job = submit(server.http, LONG | {"dataset": dataset, "x": "Age", "y": "height"})
    assert refusal(server.http.delete(f"/v1/datasets/{dataset}")) == (409, "dataset_in_use")
    server.http.post(f"{job}/cancel")
    assert server.http.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert server.http.get(f"/v1/datasets/{dataset}").status_code == 404
