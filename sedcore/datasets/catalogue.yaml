# Each archive's name under `address`, with its MD5.
esc50:
  # A fixed commit, since the archive of a branch changes with it. The checksum is a published loader's.
  title: ESC-50, by Karol J. Piczak
  licence: Creative Commons Attribution-NonCommercial 3.0 (CC BY-NC 3.0)
  address: https://github.com/karolpiczak/ESC-50/archive/
  archives:
    33c8ce9eb2cf0b1c2f8bcf322eb349b6be34dbb6.zip: 071b44018315e034b2c6e8064543d19c
  earlier_archive: master.zip
fsdkaggle2018:
  # Zenodo record 2552860. Two independent published loaders give these checksums.
  title: FSDKaggle2018, the data set of DCASE 2018 task 2
  licence: each clip has its own Creative Commons licence, some non-commercial; see the tables in FSDKaggle2018.meta
  address: https://zenodo.org/records/2552860/files/
  archives:
    FSDKaggle2018.doc.zip: 4f2d1ac88f33a62f9db3108b269ee1b7
    FSDKaggle2018.meta.zip: f16828ac8be0e5285b9175a12f90d784
    FSDKaggle2018.audio_test.zip: f85c8665c3fc39311ea1b748e194a81d
    FSDKaggle2018.audio_train.zip: a8b47ff4b52022c178f88fa5c6f080d0
tut2018:
  # From dcase_util, its makers' loader.
  title: TUT Urban Acoustic Scenes 2018, by Toni Heittola, Annamaria Mesaros and Tuomas Virtanen (21 GB)
  licence: free for non-commercial use
  address: https://zenodo.org/record/1228142/files/
  archives:
    TUT-urban-acoustic-scenes-2018-development.doc.zip: 28a4a9c46a6f46709ecc8eece365a3a4
    TUT-urban-acoustic-scenes-2018-development.meta.zip: e196065ee83c07af03a11a310364377d
    TUT-urban-acoustic-scenes-2018-development.audio.1.zip: 62f97087c447e29def8716204469bf89
    TUT-urban-acoustic-scenes-2018-development.audio.2.zip: 8e569a92025d82bff6b02b956d7c6dc9
    TUT-urban-acoustic-scenes-2018-development.audio.3.zip: 00d2020582a4535af5e65322fb2bad56
    TUT-urban-acoustic-scenes-2018-development.audio.4.zip: d691eb4271f83ba6ba9a28797accc497
    TUT-urban-acoustic-scenes-2018-development.audio.5.zip: c4d64b5483b60f85e9fe080b3435a6be
    TUT-urban-acoustic-scenes-2018-development.audio.6.zip: 2f0feee78f216697eb19497714d97642
    TUT-urban-acoustic-scenes-2018-development.audio.7.zip: 07cfefe80a0731de6819181841239f3a
    TUT-urban-acoustic-scenes-2018-development.audio.8.zip: 213f3c012859c2e9dcb74aacc8558458
    TUT-urban-acoustic-scenes-2018-development.audio.9.zip: b724442b09abcb3bd095ebff497cef85
    TUT-urban-acoustic-scenes-2018-development.audio.10.zip: a27a32fa52e283ed8013375b8a16f269
    TUT-urban-acoustic-scenes-2018-development.audio.11.zip: 7073a121e825ffef99832507f30d6644
    TUT-urban-acoustic-scenes-2018-development.audio.12.zip: 6567aa61db12776568b6267ce122fb18
    TUT-urban-acoustic-scenes-2018-development.audio.13.zip: d00eeb2db0e093d8975521323a96c519
