"""`assign` and `upload` on files as a spreadsheet saves them."""

from tests.servers import run


def test_orders_without_ids_all_count_once_and_a_refund_takes_one_back(server, tmp_path):
    name, file = server.apply(goal="purchase"), tmp_path / "sales.csv"
    server.decide(name, name, key=True)
    server.convert(name, key=True, visitor=name, value=30)  # all that release 0.1.0 kept

    def upload(*rows):
        file.write_text("\n".join(["Email;Event;Value;Status", ";;EUR;", *rows, "Total;;80;"]))
        options = "--column", "visitor=email", "--experiment", name
        done = run("upload", file, *options, "--database-url", server.database_url)
        return done, server.settled_report(name, (0,))["value"]

    orders = [f"{name};Purchase;{value},00;" for value in (10, 20, 20, 30)]
    done, value = upload(*orders)
    assert (done.returncode, done.stdout[:14], value) == (0, "4 stored, 0 of", 80)
    assert "line 7, column 'Email': left out as a row of totals" in done.stderr
    done, value = upload(*orders, f"{name};Purchase;-20;Refund", ";;5;", f"{name};Purchased;5;")
    assert (done.returncode, value) == (1, 60)
    assert "line 8: Email: is empty" in done.stderr
    assert "'Purchased', in 1 row, is not a goal" in done.stderr


def test_a_list_with_an_empty_id_is_refused_and_its_totals_get_no_page(server, tmp_path):
    name, file = server.apply(), tmp_path / "list.csv"
    assign = "assign", name, file, "--id-column", "email", "--database-url", server.database_url
    file.write_text("Email,Spend\nann@example.com,5\n,7\n")
    assert "list.csv: line 3, column 'Email': is empty" in run(*assign).stderr
    file.write_text("Email,Spend\n(text),(EUR)\nann@example.com,5\nTotal,5\n")
    rows = run(*assign).stdout.splitlines()
    assert [row.partition(",")[0] for row in rows] == ["email", "ann@example.com"]
