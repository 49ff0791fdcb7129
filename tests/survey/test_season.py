"""A state machine plays out a season of ordinary work, slips and damage.

Three rigs, a relay, a hub and a stick are driven through the real commands, over TLS
on loopback. Only capture is short-cut: it logs a few bytes with a made-up count, so
that no model has to run. Set SEASONS to play more seasons than the few that are quick.
"""

import gc
import itertools
import os
import shutil
import sqlite3
import zipfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from helpers import lines, log, run
from survey.records.entries import site_id
from survey.records.folder import SurveyFolder, sha256
from survey.web.server import Server

SEASONS = int(os.environ.get("SEASONS", "6"))
RIGS = ("rig-1", "rig-2", "rig-3")
SENDERS = (*RIGS, "relay")
HUBS = ("hub", "relay")
COPIES = (*RIGS, *HUBS)
PAIRED_WITH = {"relay": "hub", "rig-1": "hub", "rig-2": "relay"}
"""The third rig only ever uses the stick."""
LATITUDES = {"Fen": "51.41234", "Heath": "52.76543"}
SPECIES = ("Orchis mascula", "Bellis perennis")
PUBLICATION = ["--title", "T", "--creator", "C", "--contact", "c@example.org"]

one_of = st.sampled_from
some_number = st.integers(0, 30)


class World:
    """This holds the folders and the two servers, and can go back to its start."""

    def __init__(self, root):
        self.root = root / "now"
        self.start = root / "start"
        self.stick = self.root / "stick"
        self.stick.mkdir(parents=True)
        self.ports = dict.fromkeys(HUBS, 0)
        self.servers = {name: ExitStack() for name in HUBS}

    def set_up(self):
        """Pair the rigs and back up. Then each rig takes a photo, and syncs it."""
        plots = [f"{site},1,{latitude},5.5" for site, latitude in LATITUDES.items()]
        self.import_list("hub", "plots", "site,plot,lat,lon", *plots)
        species = [f"{name},no" for name in SPECIES]
        self.import_list("hub", "species", "species,sensitive", *species)
        urls = {name: self.serve(name) for name in HUBS}
        for name, hub in PAIRED_WITH.items():
            code = self.run(hub, "hub", "pair", name, "--url", urls[hub]).stdout
            self.run(name, "sync", code.strip())
        for name, site in zip(RIGS, itertools.cycle(LATITUDES)):
            self.capture(name, name.encode(), site, SPECIES[0])
        self.settle("--no-photos")
        for name in COPIES:
            self.run(name, "backup", self.root / f"backup of {name}")
        self.settle()
        self.stop()
        shutil.copytree(self.root, self.start)

    def reset(self):
        self.stop()
        shutil.rmtree(self.root)
        shutil.copytree(self.start, self.root)
        for name in HUBS:
            self.serve(name)

    def serve(self, name):
        survey = SurveyFolder(self.root / name, create=True)
        server = Server(survey, [], "127.0.0.1", self.ports[name], secure=True)
        self.ports[name] = server.socket.getsockname()[1]
        self.servers[name].enter_context(server.in_background())
        return server.url

    def stop(self, names=HUBS):
        for name in names:
            self.servers[name].close()
        # This closes the databases that finished commands have left open.
        gc.collect()

    def run(self, name, *words, status=0):
        return run(*words, "--data", self.root / name, status=status)

    def sync(self, name, *words, may_fail=False):
        """Sync, which may report lost files but must otherwise succeed."""
        output = self.run(name, "sync", *words, status=None).output
        assert may_fail or "Error" not in output, output

    def settle(self, *options):
        """Let every copy sync by its usual way."""
        for name in ("rig-1", "rig-2", "relay"):
            self.sync(name, *options)
        self.sync("rig-3", self.stick, *options)
        self.sync("hub", "--collect", self.stick)
        self.sync("rig-3", self.stick, *options)

    def capture(self, name, photo, site, species):
        survey = SurveyFolder(self.root / name, create=True)
        log(survey, photo, {species: 2}, site=site, device=name)
        survey.db.close()

    def import_list(self, name, kind, *rows):
        path = self.root / "list.csv"
        path.write_text("\n".join(rows))
        self.run(name, kind, "import", path)

    def listed(self, name, *words):
        return lines(*words, "--data", self.root / name)

    def query(self, name, sql):
        with closing(sqlite3.connect(self.root / name / "survey.db")) as db:
            return set(db.execute(sql))

    def sound_photos(self, *names):
        """Return the frames that have a sound photo in these folders."""
        paths = [path for name in names for path in self.files(name, "photos/*/*")]
        return {
            path.name[:64]
            for path in paths
            if sha256(path.read_bytes()) == path.name[:64]
        }

    def files(self, name, pattern):
        return sorted(p for p in (self.root / name).rglob(pattern) if p.is_file())


@contextmanager
def cut(owner, method, error, at_step):
    """Make a method fail from some call on. An odd step fails after it has acted."""
    act = getattr(owner, method)
    steps = itertools.count(step=2)

    def fail_in_time(*arguments, **options):
        step = next(steps)
        if step >= at_step:
            raise error
        result = act(*arguments, **options)
        if step + 1 >= at_step:
            raise error
        return result

    with patch.object(owner, method, fail_in_time):
        yield


class Season(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        world.reset()
        self.world = world
        self.numbers = itertools.count()
        self.backups = {name: world.root / f"backup of {name}" for name in COPIES}
        # These are the journal rows in which someone marked each species sensitive.
        self.marks = {species: set() for species in SPECIES}

    # Work

    @rule(rig=one_of(RIGS), site=one_of(list(LATITUDES)), species=one_of(SPECIES))
    def capture(self, rig, site, species):
        self.world.capture(rig, b"photo %d" % next(self.numbers), site, species)

    @rule(
        name=one_of(COPIES),
        edit=one_of(["void", "accept", "move", "undo"]),
        site=one_of(list(LATITUDES)),
        number=some_number,
    )
    def edit(self, name, edit, site, number):
        frames = sorted(self.world.query(name, "SELECT id FROM frames"))
        words = [] if edit == "undo" else list(frames[number % len(frames)])
        if edit == "move":
            words += ["--to-site", site, "--to-plot", 1]
        # There may be nothing to undo or to accept.
        self.world.run(name, "edit", edit, *words, status=None)

    @rule(name=one_of(COPIES), species=one_of(SPECIES))
    def mark_sensitive(self, name, species):
        before = self.species_rows(name)
        self.world.import_list(name, "species", "species,sensitive", f"{species},yes")
        self.marks[species] |= self.species_rows(name) - before

    @rule(name=one_of(COPIES), species=one_of(SPECIES), says_no=st.booleans())
    def import_lists(self, name, species, says_no):
        number = next(self.numbers)
        self.world.import_list(name, "plots", "site,plot,notes", f"Fen,1,n{number}")
        rows = ["species,common name", f"{species},name {number}"]
        # Someone who has seen a mark may lift it, which is not played here.
        if says_no and not self.is_marked(name, species):
            rows = [f"{rows[0]},sensitive", f"{rows[1]},no"]
        self.world.import_list(name, "species", *rows)

    @rule(names=st.permutations(COPIES), says_no=st.booleans())
    def mark_while_another_imports(self, names, says_no):
        """Force a meeting that the two rules above would bring about only rarely."""
        self.mark_sensitive(names[0], SPECIES[0])
        self.import_lists(names[1], SPECIES[0], says_no)
        with self.check_no_last_copy_is_removed():
            self.world.settle("--no-photos")
        self.check_nothing_sensitive_is_exact("hub")

    @rule(name=one_of(HUBS))
    def publish(self, name):
        self.check_nothing_sensitive_is_exact(name)

    # Syncing and freeing

    @rule(name=one_of(list(PAIRED_WITH)), photos=one_of(["--photos", "--no-photos"]))
    def sync_by_network(self, name, photos):
        with self.check_no_last_copy_is_removed():
            self.world.sync(name, photos)

    @rule(name=one_of(SENDERS), photos=one_of(["--photos", "--no-photos"]))
    def sync_by_stick(self, name, photos):
        with self.check_no_last_copy_is_removed():
            self.world.sync(name, self.world.stick, photos)

    @rule(name=one_of([*HUBS, *HUBS, "rig-1"]))
    def collect(self, name):
        with self.check_no_last_copy_is_removed():
            self.world.sync(name, "--collect", self.world.stick)

    @rule(name=one_of(list(PAIRED_WITH)), at_step=st.integers(1, 14))
    def cut_the_link(self, name, at_step):
        with (
            self.check_no_last_copy_is_removed(),
            cut(httpx.Client, "request", httpx.ReadError("cut"), at_step),
        ):
            self.world.sync(name, may_fail=True)

    @rule(name=one_of(COPIES), at_step=st.integers(0, 6))
    def pull_the_stick(self, name, at_step):
        words = ["--collect"] if name == "hub" else []
        with (
            self.check_no_last_copy_is_removed(),
            cut(Path, "replace", OSError("pulled out"), at_step),
        ):
            self.world.sync(name, *words, self.world.stick, may_fail=True)

    @rule(names=st.permutations(SENDERS), how_many=st.integers(1, len(SENDERS)))
    def free(self, names, how_many):
        for name in names[:how_many]:
            with self.check_no_last_copy_is_removed():
                # It fails if the stick's receipt is damaged, and no hub is paired.
                self.world.run(name, "free", status=None)

    # Upkeep and damage

    @rule(name=one_of(COPIES))
    def back_up(self, name):
        self.backups[name] = self.world.root / f"backup {next(self.numbers)}"
        # It fails if a photo is lost, and still holds all the rest.
        self.world.run(name, "backup", self.backups[name], status=None)

    @rule(name=one_of([*HUBS, *COPIES]))
    def restore(self, name):
        self.world.stop([name] if name in HUBS else [])
        shutil.rmtree(self.world.root / name)
        shutil.copytree(self.backups[name], self.world.root / name)
        if name in HUBS:
            self.world.serve(name)

    @rule(
        name=one_of([*HUBS, *COPIES, "stick"]), number=some_number, gone=st.booleans()
    )
    def damage(self, name, number, gone):
        paths = self.world.files(name, "*" if name == "stick" else "photos/*/*")
        if paths:
            path = paths[number % len(paths)]
            path.write_bytes(bytes(path.stat().st_size))
            if gone:
                path.unlink()

    @rule(number=some_number, restored=st.booleans())
    def free_after_a_mishap_at_the_hub(self, number, restored):
        """Force the order of events in which an old confirmation is false."""
        if restored:
            self.restore("hub")
        else:
            self.damage("hub", number, gone=False)
        self.free(SENDERS, len(SENDERS))

    def teardown(self):
        with self.check_no_last_copy_is_removed():
            for _ in range(3):
                self.world.settle()
        self.check_all_copies_agree()
        self.check_nothing_sensitive_is_exact("hub")

    # What must hold

    @contextmanager
    def check_no_last_copy_is_removed(self):
        before = self.world.sound_photos(*COPIES, "stick")
        yield
        removed = before - self.world.sound_photos(*COPIES, "stick")
        assert not removed, "the last sound copy of a photo was removed"

    def check_all_copies_agree(self):
        world = self.world
        sql = "SELECT id, plot_id, left_out, area_m2, status FROM frames"
        frames = world.query("hub", sql)
        for name in SENDERS:
            assert world.query(name, sql) <= frames, f"{name} differs on a frame"
            for kind in ("species", "plots"):
                ours, theirs = (world.listed(n, kind, "list") for n in (name, "hub"))
                assert ours == theirs, f"{name} has other {kind}"

        frame_ids = {frame_id for frame_id, *_ in frames}
        survivors = world.sound_photos(*COPIES, "stick") & frame_ids
        assert world.sound_photos("hub") == survivors, "the hub lacks a photo"
        (status,) = world.listed("hub", "status")
        named = len(status["lost_photos"]) + status["awaited_photos"]
        assert named == len(frame_ids - survivors), "the hub is silent about a loss"

    def check_nothing_sensitive_is_exact(self, name):
        archive = self.world.root / "archive.zip"
        words = ["--format", "dwca", "-o", archive, "--licence", "CC0", *PUBLICATION]
        result = self.world.run(name, "report", *words, status=None)
        sql = "SELECT site_id, species FROM frames JOIN frame_counts ON id = frame_id"
        if result.exit_code:
            assert not self.world.query(name, f"{sql} WHERE left_out IS NULL")
            return
        with zipfile.ZipFile(archive) as files:
            text = b"".join(map(files.read, files.namelist())).decode()
        recorded = self.world.query(name, sql)
        for (site, latitude), species in itertools.product(LATITUDES.items(), SPECIES):
            if (site_id(site), species) in recorded and self.is_marked(name, species):
                assert latitude not in text, f"{species} at {site} is published exact"

    def species_rows(self, name):
        sql = "SELECT writer, seq FROM journal WHERE kind = 'species'"
        return self.world.query(name, sql)

    def is_marked(self, name, species):
        """Tell whether a mark on this species has reached a copy."""
        return bool(self.marks[species] & self.species_rows(name))


def play(season, root, seasons=SEASONS):
    world = World(root)
    options = settings(
        max_examples=seasons,
        stateful_step_count=30,
        database=None,
        deadline=None,
        # Shrinking would take many minutes. The failure lists its steps as they are.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    try:
        world.set_up()
        run_state_machine_as_test(seed(1)(lambda: season(world)), settings=options)
    finally:
        world.stop()


def test_a_season_loses_no_photo_converges_and_publishes_nothing_sensitive(tmp_path):
    play(Season, tmp_path)
