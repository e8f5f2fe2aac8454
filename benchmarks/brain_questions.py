"""Questions, each with the one note that answers it. Model-written; the ranking was developed with them in view."""

# Kind, question, the note's name, and its text.
_TABLE = """
words | who serviced the boiler | House log | ## Heating\\nThe boiler was serviced by Ana Reyes in October.
words | what is the wifi network at the cabin | Cabin | The wifi network at the cabin is called Heron.
words | when does my passport expire | Documents | My passport will expire on 3 May 2031.
words | how much flour goes in the focaccia | Bread | For focaccia use 500 g of flour and plenty of oil.
words | which paint did we use in the hallway | Decorating | The hallway paint is a matt sage green.
words | where did I park at the airport | Travel scraps | Park at the airport in row F, near the lift.
words | what dose of thyroxine does the cat get | Vet visit | The cat gets one thyroxine tablet, a low dose.
words | invoice 20418 | Accounts | Invoice 20418 went to the printer and is unpaid.
stems | when was the piano tuned | Music room | Tuning pianos is Marek's job; he came in June.
stems | gutter cleaning cost | Roof | The gutters were cleaned, which costs 90 each time.
stems | who is translating the contracts | Legal | Priya translated the contract last spring.
stems | pruning roses | Garden year | Prune each rose in late February.
stems | renewing subscriptions | Money leaks | The newspaper subscription renews in August.
stems | cafe in Zurich | Coffee | The best café of Zürich is behind the station.
title | tax return | Tax return | Filed on 12 January, with a refund of 340.
title | what is on the packing list | Packing list | Boots, charger, torch, two shirts.
title | bike maintenance | Bike maintenance | Oil the chain monthly and swap the pads in autumn.
title | the reading group | Reading group | Meets every second Tuesday at Noor's.
title | kitchen budget | Kitchen budget | No more than 8,000, worktop included.
alias | the Falcon launch | Release 7 | ---\\naliases: [Falcon launch]\\n---\\nShips on 9 March.
alias | grandma's birthday | Edith Moss | ---\\naliases:\\n  - Grandma\\n---\\nHer birthday is 2 July.
alias | where is the NAS | Storage box | ---\\naliases: NAS\\n---\\nIt stands under the stairs.
heading | backup schedule | Server | ## Backup schedule\\nNightly at two, kept for a month.
heading | emergency contacts | School | ## Emergency contacts\\nCall Tom first, then Lena.
heading | winter tyres | Car | ## Winter tyres\\nStored at the garage on Mill Lane.
tag | #recipe lentil | Dal | ---\\ntags: [recipe]\\n---\\nSimmer the red lentils with cumin.
tag | #health/knee | Physio | Three sets of slow squats a day. #health/knee
korean | 보일러는 누가 점검했어 | 집 관리 | 보일러를 김민수 기사가 점검했다.
korean | 여권 만료일이 언제야 | 서류 | 여권은 2031년 5월에 만료된다.
korean | 치과 예약 | 병원 | 치과에 화요일 오전으로 예약했다.
korean | 제주도에서 묵은 숙소 | 여행 기록 | 제주도의 숙소는 바닷가 민박이었다.
korean | 김치찌개에 뭘 넣지 | 요리 | 김치찌개는 돼지고기와 두부를 넣는다.
korean | 전세 계약 | 이사 | 전세계약은 내년 봄에 끝난다.
korean | 회의 안건 | 팀 | 회의 안건 세 가지를 정리했다.
chinese | 护照什么时候到期 | 证件 | 我的护照明年五月到期。
chinese | 房租 | 开支 | 每个月的房租是三千元。
chinese | 谁修了空调 | 维修 | 王师傅上周来修空调。
japanese | 会議はいつですか | 予定 | 来週の会議は火曜日の午後です。
japanese | パスポートの更新 | 手続き | 三月にパスポートを更新した。
japanese | 家賃 | 家計 | 毎月の家賃は八万円です。
synonym | who fixed the fridge | Appliances | The refrigerator was repaired by Olsen and Sons.
synonym | how much do I earn | Job | My salary is 52,000 a year.
synonym | doctor's phone | Clinic | Ring the GP on 555 0134.
synonym | 자동차 수리비 | 차량 | 정비소에 삼십만 원을 냈다.
"""

QUESTIONS = [tuple(line.replace("\\n", "\n").split(" | ")) for line in _TABLE.strip().split("\n")]
