"""``torchface-enroll``: add people to a model, or remove them."""

import unicodedata
from pathlib import Path

from omegaconf import DictConfig

from torchface.cli.command import output_folder, run
from torchface.cli.identifier import as_list, load_identifier


def main() -> None:
    """Run the command."""
    run("enroll", enroll, text=("model", "images", "person", "eyes", "remove"))


def enroll(config: DictConfig) -> None:
    """Write a new ``model.safetensors``, and leave the old one alone."""
    from torchface.data import Folder, find_images
    from torchface.functional.progress import show_progress

    leaving = [unicodedata.normalize("NFC", name) for name in as_list(config.remove)]
    if config.images is None and not leaving and config.far is None:
        raise ValueError("nothing to do; give images=DIR to add people, or remove=[NAME]")
    identifier = load_identifier(config)
    saved = output_folder() / "model.safetensors"
    if saved.exists() and saved.samefile(Path(config.model).expanduser()):
        raise ValueError(f"the new model would replace {config.model}; choose another hydra.run.dir")
    if config.images is not None and config.person is None:
        folder = Path(config.images).expanduser()
        if folder.is_file() or {path.parent for path in find_images(folder)[0]} == {folder}:
            raise ValueError(f"{folder} has no subfolder for each person; if it shows one person, add person=NAME")
    with show_progress():
        photos = None if config.images is None else Folder(config.images, config.eyes, person=config.person)
        labels = {unicodedata.normalize("NFC", str(person)): person for person in identifier.people}
        if leaving:
            identifier.recognizer.remove([labels.get(name, name) for name in leaving])
            print(f"removed {', '.join(leaving)}")
        if photos is None:
            identifier.calibrate()
        else:
            # The folder named 7 adds to the person whose label is the number 7.
            photos.labels = [labels.get(name, name) for name in photos.labels]  # type: ignore[misc]
            known, images = len(identifier.people), len(identifier.recognizer.owners)
            identifier.enroll(photos)
            new = ", ".join(map(str, identifier.people[known:])) or "none"
            print(f"added {len(identifier.recognizer.owners) - images} photos; new people: {new}")
    identifier.save(saved)
    print(f"{identifier.calibration.summary()}\nwrote {saved}")
